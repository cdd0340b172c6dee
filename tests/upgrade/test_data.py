"""A release's database, upgraded in place and from its backup, is whole and goes on working."""

import json
import re

import pytest

from tests.audit.receiver import receiving
from tests.support import wait_until
from tests.support.api import Api
from tests.upgrade import contents
from tests.upgrade.filling import AWKWARD, DJANGO_QUEUES, HELD_QUEUES, LARGE, tasks_in
from tests.upgrade.people import Person

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("upgrade"), pytest.mark.timeout(900)]

# Parts of the API's answers that follow the clock, or whether workers are still in touch.
PASSING = re.compile(
    r"\.(server_time|approximate_backlog_age_seconds|summary|silent|is_stale|last_heartbeat_at"
    r"|(active|stale|draining)(_worker)?_count|configured_slot_count|rollout_status)$"
    r"|\.(pollers\[\d+\]|admission\.activity_tasks)\.status$"
    r"|/orders \.(stats\.activity_tasks\.(ready|scheduled)"
    r"|admission\.activity_tasks\.(ready|leased))_count$"
)


def test_the_release_left_rows_in_every_table_and_jobs_in_every_state(filled):
    """Or the comparison below would prove little."""
    found = contents.rows(filled.url)
    djangos = ("auth_user_user_permissions", "axes_", "django_admin_log")
    assert [name for name in found if not found[name] and not name.startswith(djangos)] == []
    jobs = [*found["deck_job"].values(), *found["deck_finished_job"].values()]
    assert {(job["engine"], job["state"]) for job in jobs} == {
        (engine, state)
        for engine in ("django", "http")
        for state in ("scheduled", "waiting", "running", "succeeded", "failed", "cancelled")
    }


@pytest.mark.parametrize("way", ["in place", "from a backup"])
def test_everything_is_whole_after_an_upgrade_and_the_old_jobs_run(
    way, installed, filled, copy_url, empty_database_url, database_url, old, today
):
    url = copy_url if way == "in place" else empty_database_url
    deck = today(url)
    if way == "from a backup":
        old(copy_url).deck("backup", "before-upgrade.dump")
        deck.deck("restore", "before-upgrade.dump")
    deck.deck("migrate")

    before = contents.rows(filled.url)
    contents.require_rows(url, before, installed.release.renamed)
    contents.require_definitions(url, contents.definitions(database_url))  # As if it were new.
    contents.require_exact_counts(url)
    assert deck.results() == filled.results

    with receiving() as receiver:
        server = deck.serve(DECK_WEBHOOK_URL=receiver.url, DECK_WEBHOOK_SECRET="secret")
        with (
            Api(filled.tokens["root"], server.url) as api,
            Api(filled.tokens["runner"], server.url) as runner,
            Person(server.url, filled.cookies) as on_call,
        ):
            check_the_api_answers_as_before(filled, api)
            check_pages(filled, on_call, [*before["deck_job"], *before["deck_finished_job"]])
            check_access(filled, server.url)
            check_owed_messages_arrive(installed, before["deck_delivery"].values(), receiver)
            check_http_jobs_run(filled, api, runner)
            check_django_jobs_run(filled, deck, api, on_call)
    contents.require_exact_counts(url)


def leaves(value, place):
    """Every plain value in an answer, by its place. A list also gives its length."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{place}.{key}")
    elif isinstance(value, list):
        yield f"{place}.length", len(value)
        for index, item in enumerate(value):
            yield from leaves(item, f"{place}[{index}]")
    elif not PASSING.search(place):
        yield place, value


def check_the_api_answers_as_before(filled, api):
    """An answer may gain keys."""
    changes = []
    for path, answer in filled.answers.items():
        now = dict(leaves(api.read(path), f"{path} "))
        for place, value in leaves(answer, f"{path} "):
            if (found := now.get(place, "missing")) != value:
                changes.append(f"{place} was {value!r}, is {found!r}")
    assert not changes, "\n".join(changes[:50])


def check_pages(filled, on_call, job_ids):
    for path, query, texts in [
        ("/", {}, ["on-call", "Vendor <down> é", "Disk is full", "Warehouse is closed"]),
        ("/", {"namespace": "billing"}, ["invoices", "Year-end close"]),
        ("/queue/", {"queue": "payments"}, ["Vendor <down> é", "Deploying 7", "root"]),
        ("/queue/", {"queue": "images"}, ["resizer", "v1", "v2"]),
        ("/windows/", {}, ["Rebuilding an index", "Nightly backup", "Europe/Berlin"]),
        ("/workers/", {}, ["old-resizer", "rq-1"]),
        ("/failures/", {}, ["ValueError", "TooDark"]),
        ("/activity/", {}, ["Mail server is small", "Over already", "Sent twice"]),
        (f"/jobs/{filled.job_id('failed')}/", {}, ["fail_until_fixed", "The vendor said"]),
        (f"/jobs/{filled.job_id('paused')}/", {}, ["NaN", str(2**200)]),
    ]:
        page = on_call.read(path, **query)
        assert [text for text in texts if text not in page] == [], f"{path} {query}: {page}"
    elsewhere = filled.answers["/api/activities/invoice?namespace=billing"]["activity_execution_id"]
    for job_id in job_ids:
        namespace = "billing" if job_id == elsewhere else "default"
        assert f"Job {job_id}" in on_call.read(f"/jobs/{job_id}/", namespace=namespace)


def check_access(filled, url):
    with Person(url) as admin, Person(url) as accountant:
        admin.sign_in("admin")
        assert "leaked" in admin.read("/admin/queues/token/")
        accountant.sign_in("accountant")
        assert "invoices" in accountant.read("/", namespace="billing")
        assert accountant.get("/?namespace=default").status_code == 403
    with (
        Api(filled.tokens["billing-only"], url) as bound,
        Api(filled.tokens["leaked"], url) as gone,
    ):
        bound.read("/api/task-queues?namespace=billing")
        bound.read("/api/task-queues", status=403)
        bound.send_to("/api/namespaces/billing/activity-dispatch/resume", status=403)
        gone.read("/api/task-queues", status=401)


def check_owed_messages_arrive(installed, deliveries, receiver):
    owed = {
        message["id"]: message for message in (json.loads(row["message"]) for row in deliveries)
    }
    wait_until(lambda: owed.keys() <= {message["id"] for message in receiver.messages}, timeout=90)
    documented = json.loads(installed.example("docs/webhook.md", "json"))
    arrived = {message["id"]: message for message in receiver.messages}
    for message in owed.values():
        del message["text"]  # It is escaped as it is sent.
        assert message.items() <= arrived[message["id"]].items()
        assert documented.keys() <= arrived[message["id"]].keys()
    exec(installed.example("docs/webhook.md", "python"), example := {})
    assert all(example["is_from_deck"]("secret", *request) for request in receiver.requests)


def check_http_jobs_run(filled, api, runner):
    runner.report(filled.lease, "complete", result="after the upgrade")
    assert api.read("/api/activities/running")["result"] == "after the upgrade"

    assert runner.poll("old-resizer", "images", status=409)["reason"] == "worker_draining"
    task = runner.poll("resizer", "images")["task"]
    assert task["arguments"] == [LARGE, AWKWARD]
    runner.report(task, "complete")
    assert api.read("/api/activities/waiting")["status"] == "completed"

    runner.headers["X-Namespace"] = "billing"
    runner.register("biller", "invoices")
    assert runner.poll("biller", "invoices")["task"] is None
    api.send_to("/api/namespaces/billing/activity-dispatch/resume")
    assert runner.poll("biller", "invoices")["task"]


def check_django_jobs_run(filled, deck, api, on_call):
    def wait_for(*queues):
        wait_until(lambda: all(tasks_in(api, queue) == (0, 0, 0) for queue in queues), timeout=90)

    deck.fix_the_workload()
    deck.worker(*DJANGO_QUEUES)
    api.resume("payments")  # The pause with the key "deploy" remains.
    on_call.confirm(filled.preview)
    wait_for("late", "interrupted")
    stopped = {queue: tasks_in(api, queue) for queue in [*HELD_QUEUES, "throttled"]}
    assert stopped == {queue: (0, 2 if queue == "payments" else 1, 0) for queue in stopped}

    api.resume("payments", key="deploy")
    api.limit("exports/EU west", active=True)
    api.resume("reports", key=api.dispatch("reports")["holds"][0]["key"])
    api.limit("throttled", rate_limit=None)
    on_call.confirm(on_call.preview("run_now", filled.job_id("scheduled")))
    wait_for(*DJANGO_QUEUES)

    after = deck.results()
    assert after.pop("cancelled") == filled.results["cancelled"]
    for name, result in after.items():
        was = filled.results[name]
        assert (result["status"], result["returned"]) == ("SUCCESSFUL", was["value"]), name
        assert result["errors"][: len(was["errors"])] == was["errors"], name
    assert [kind for kind, _ in after["running"]["errors"]] == ["queues.errors.Zombie"]
