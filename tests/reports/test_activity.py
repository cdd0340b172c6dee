from datetime import timedelta

import pytest

from queues import audit
from queues.access import Role
from queues.audit import sentences
from queues.controls import access, builds, namespaces
from queues.controls.jobs import cancel_job
from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from queues.controls.windows import remove_window
from queues.db.queries import now
from queues.errors import Forbidden
from queues.reports.activity import activity, recent_changes
from queues.sweep import steps
from tests.support.deck import add_jobs, admin, backdate, colleague, operator, principal, target

ALL = target(None)


def told(who=admin, where=ALL, **filters):
    return [str(event.sentence) for event in activity(who, where, **filters).events][::-1]


def test_every_action_has_its_own_sentence():
    assert set(sentences.WRITERS) == set(audit.Action)


def test_changes_to_controls_read_as_sentences():
    mail = target("mail")
    pause(operator, mail, seconds=900)
    pause(colleague, mail, seconds=60)
    resume(colleague, mail)
    pause(operator, ALL, key="deploy")
    set_limits(operator, mail, {"rate_limit": 1200, "rate_period_seconds": 60, "max_attempts": 3})
    set_limits(operator, mail, {"rate_limit": None, "zombie_timeout_seconds": 90})
    set_limits(operator, mail, {"active": False})
    builds.drain_build(operator, mail, "v2")
    builds.resume_build(operator, mail, "v2")
    assert told() == [
        "operator paused mail for 15m",
        "on-call set the pause on mail to end in 1m",
        "on-call resumed mail, paused by operator",
        "operator paused all queues until resumed (key deploy)",
        "operator changed the limits of mail: rate limit from none to 1,200 per minute, "
        "max attempts from the default to 3",
        "operator changed the limits of mail: rate limit from 1,200 per minute to none, "
        "zombie timeout from the default to 1m 30s",
        "operator deactivated mail",
        "operator began draining build v2 on mail",
        "operator resumed build v2 on mail",
    ]


def test_a_windows_life_reads_as_sentences(daily):
    window = daily(30)
    backdate("dw_task_queue_pauses", 25 * 3600, "paused_at", "deadline")
    steps.run_all()
    resume(colleague, target(), key=f"window:{window.id}")
    remove_window(colleague, "default", window.id)
    assert [said.split(": at ")[0] for said in told()] == [
        "A maintenance window paused default for 1h",
        "The maintenance window on default closed",
        "A maintenance window paused default for 1h",
        "operator added a maintenance window on default",
        "on-call ended the maintenance window on default early",
        "on-call removed a maintenance window on default",
    ]


def test_changes_to_access_read_as_sentences_and_only_the_unbound_see_them(make_user):
    make_user("viewer", ["billing"])
    access.create_token(admin, "deploy", Role.OPERATOR)
    access.revoke_token(admin, "deploy")
    namespaces.update_namespace(admin, "default", retention_days=30)
    assert told() == [
        "admin gave viewer the viewer role in billing",
        "admin created the token deploy with the operator role in every namespace",
        "admin revoked the token deploy",
        "admin changed the namespace default: retention from 7d to 30d",
    ]
    assert told(principal("operator", namespaces=["default"])) == told()[-1:]


def test_filters_narrow_by_queue_actor_and_time():
    pause(operator, target("Mail"))
    pause(operator, target("mail"))
    middle = now()
    pause(colleague, ALL)
    assert [said.split(" until")[0] for said in told(where=target("mail"))] == [
        "operator paused mail",
        "on-call paused all queues",
    ]
    assert told(actor="on-call") == told(since=middle) == told()[2:]
    assert told(until=middle) == told()[:2]


def test_pages_neither_skip_nor_repeat_entries_of_one_moment_or_as_more_arrive():
    at = now()
    for number in range(7):
        moment = at - timedelta(seconds=number % 2)
        audit.record(operator, audit.Action.FORGET_WORKER, ALL, moment, subject=str(number))
    seen, key = [], None
    for _ in range(4):
        page = activity(operator, ALL, older_than=key, size=2)
        seen, key = seen + [event.entry.subject for event in page.events], page.older_than
        pause(operator, target(f"new {key}"))
    assert ("".join(seen), key) == ("6420531", None)


def test_a_viewer_sees_who_paused_but_not_the_rest_of_the_audit():
    viewer = principal("viewer")
    pause(operator, target())
    [job_id] = add_jobs()
    cancel_job(operator, "default", job_id)
    assert [event.entry.action for event in recent_changes(viewer, target())] == ["pause"]
    assert str(recent_changes(operator, target())[0].sentence) == (
        f"operator cancelled job {job_id} in default"
    )
    with pytest.raises(Forbidden):
        activity(viewer, ALL)


def test_another_namespaces_entries_stay_out():
    namespaces.create_namespace(admin, "billing")
    pause(operator, target(namespace="billing"))
    assert told() == []
    bound = principal("operator", namespaces=["default"])
    for read in (activity, recent_changes):
        with pytest.raises(Forbidden):
            read(bound, target(namespace="billing"))


def test_the_page_escapes_text_and_reads_typed_times(client, make_user):
    client.force_login(make_user())
    pause(operator, target("<b>"), reason="<script>x</script>")
    resume(operator, target("<b>"))
    today = now().date()

    def listed(**filters):
        response = client.get("/activity/", filters)
        assert response.status_code == 200
        assert b"<script>x" not in response.content
        return b"&lt;script&gt;x" in response.content

    assert listed(queue="<b>", actor=" operator ", since="2H ago", until=f"{today}")
    assert listed(since=f"{today - timedelta(days=1)} 22:00:00 UTC")
    assert listed(since="99999999d")
    assert not listed(until="1h")
    assert not listed(queue="<B>")
    assert not listed(older_than="9" * 18)
    for bad in ({"since": "90"}, {"until": "2030-13-01"}, {"older_than": "x"}, {"actor": "\0"}):
        assert client.get("/activity/", bad).status_code == 400
