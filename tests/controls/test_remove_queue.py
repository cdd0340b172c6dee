"""Removing an empty, unused queue: by hand, and by the sweep."""

import pytest
from django.db import connection

from queues.controls import limits, namespaces, pauses
from queues.controls.removal import remove_queue
from queues.dispatch import workers
from queues.errors import Conflict, Forbidden
from queues.models import AuditEntry, Delivery, Engine, Minute, Queue, Worker
from queues.reports.queues import overview
from queues.sweep import counts, steps, unused_queues
from tests.support import deck, recurring, repairs
from tests.support.deck import add_jobs, admin, colleague, operator, state, take, target
from tests.support.races import blocked, uncommitted
from tests.support.visitor import add_worker, report_gate

OLD, DAY = target("old"), 86400


def listed(namespace="default"):
    return [queue.name for queue in overview(admin, namespace).queues]


def once_used(*queues):
    add_worker("former", queues)
    workers.deregister("default", "former")


def gate_that_left():
    report_gate("consumer", "old")
    workers.deregister("default", "consumer")


def pass_time(seconds):
    deck.backdate("Queues", seconds, "used_at")
    Worker.objects.exclude(gone_at=None).delete()
    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")  # The audit is append-only.
        deck.backdate("deck_audit_entry", seconds, "at")
        cursor.execute("RESET session_replication_role")


def sweep():
    while unused_queues.remove_due():
        pass


def dormant_schedule():
    recurring.start_worker("w", recurring.declared(queue="old"))
    recurring.stop_worker("w")


USES = {
    "1 unfinished job": lambda _: repairs.scheduled(1, "old"),
    "2 finished jobs": lambda _: repairs.failed(2, "old"),
    "1 worker": lambda _: add_worker(queues=["old"]),
    "1 gated engine": lambda _: gate_that_left(),
    "1 pause": lambda _: pauses.pause(colleague, OLD, key="deploy"),
    "1 maintenance window": lambda daily: daily(600, "old"),
    "1 recurring task": lambda _: dormant_schedule(),
}


def test_it_leaves_the_list_with_its_limits_and_charts_and_the_audit_says_so():
    once_used("old", "other")
    repairs.carry_out("purge", repairs.succeeded(2, "old"), typed_name="old")
    limits.set_limits(colleague, OLD, {"max_workers": 3, "active": False})
    pauses.pause(colleague, target(None))
    assert Minute.objects.exists()

    assert remove_queue(operator, OLD, "retired") and not remove_queue(operator, OLD)
    steps.run_all()
    assert (listed(), state("old").known, Minute.objects.exists()) == (["other"], False, False)
    reset, removed = AuditEntry.objects.filter(actor="operator").order_by("id")
    assert reset.before == {"max_workers": 3, "active": False}
    assert (removed.action, removed.queue, removed.reason) == ("remove_queue", "old", "retired")
    assert Delivery.objects.latest("id").message["after"]["active"] is True


@pytest.mark.slow
@pytest.mark.parametrize("use", USES)
def test_whatever_uses_it_keeps_it_and_is_named(use, daily):
    once_used("old")
    USES[use](daily)
    with pytest.raises(Conflict, match=f"old is still in use. It has {use}\\."):
        remove_queue(operator, OLD)
    pass_time(30 * DAY)
    sweep()
    assert state("old").has_row


def test_it_takes_an_operator_of_its_namespace():
    once_used("old")
    for stranger in (deck.principal("viewer"), deck.principal("admin", namespaces=["eu"])):
        with pytest.raises(Forbidden):
            remove_queue(stranger, OLD)


def test_a_job_that_is_being_enqueued_is_kept_counted_and_run():
    once_used("old")
    with uncommitted(add_jobs, 1, "old"):
        assert remove_queue(operator, OLD)
    steps.run_all()
    assert (listed(), state("old").waiting, len(take(1, "old"))) == (["old"], 1, 1)


def test_a_job_that_commits_after_the_check_is_kept_too(monkeypatch):
    once_used("old")
    drop_empty = counts.drop_empty
    monkeypatch.setattr(counts, "drop_empty", lambda *a: (add_jobs(1, "old"), drop_empty(*a)))
    assert remove_queue(operator, OLD) and state("old").waiting == 1


RIVALS = {
    "pause": lambda: pauses.pause(colleague, OLD),
    "worker": lambda: add_worker(queues=["old"]),
    "gate": lambda: add_worker("consumer", ["old"], Engine.RQ, details={"queues": {"old": {}}}),
}


@pytest.mark.slow
@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize("by_hand", [True, False])
def test_it_waits_for_a_rival_and_then_leaves_the_queue(rival, by_hand):
    once_used("old"), pass_time(30 * DAY)
    with uncommitted(RIVALS[rival]):
        removing = blocked(remove_queue, operator, OLD) if by_hand else blocked(sweep)
    assert isinstance(removing.exception(30), Conflict if by_hand else type(None))
    assert Queue.objects.filter(name="old").exists()


@pytest.mark.slow
@pytest.mark.parametrize("rival", RIVALS)
def test_a_rival_that_waited_for_it_lists_the_queue_afresh(rival):
    once_used("old")
    with uncommitted(remove_queue, operator, OLD):
        waiting = blocked(RIVALS[rival])
    waiting.result(30)
    assert Queue.objects.get(name="old").gated_engines == (["rq"] if rival == "gate" else [])


def test_only_a_queue_that_always_had_the_defaults_leaves_and_only_after_its_retention():
    namespaces.update_namespace(admin, "default", retention_days=3)
    once_used("plain", "capped", "once capped", "in sql", "paused lately", "busy lately")
    for name, caps in ("capped", [1]), ("once capped", [1, None]):
        for cap in caps:
            limits.set_limits(colleague, target(name), {"max_workers": cap})
    Queue.objects.filter(name="in sql").update(max_attempts=2)
    pass_time(2 * DAY)
    pauses.pause(colleague, target("paused lately")), once_used("busy lately")
    pauses.resume(colleague, target("paused lately"))
    sweep()
    assert len(listed()) == 6

    pass_time(2 * DAY), steps.run_all()
    assert listed() == ["busy lately", "capped", "in sql", "once capped", "paused lately"]
    pass_time(2 * DAY), sweep()
    assert listed() == ["capped", "in sql", "once capped"]
    assert AuditEntry.objects.filter(action="remove_queue", actor="Deck").count() == 3

    remove_queue(operator, target("capped")), once_used("capped"), pass_time(4 * DAY), sweep()
    assert listed() == ["in sql", "once capped"]


def test_the_page_asks_for_the_name_and_notices_a_job_that_came_meanwhile(me):
    once_used("old", "other")
    limits.set_limits(colleague, OLD, {"max_workers": 3, "active": False})
    step = me.open("queue", queue="old").follow("Remove")
    assert "goes from 3 to the default" in step.text() and "its jobs will start" in step.text()
    assert step.press("Remove queue", typed_name="olf").status == 400
    done = step.press("Remove queue", typed_name="old")
    assert (done.text("main > .notice"), done.texts("tbody th")) == ("Removed old.", ["other"])

    step = me.open("remove_queue", queue="other")
    add_jobs(1, "other")
    refused = step.press("Remove queue", typed_name="other")
    assert refused.status == 409 and "It has 1 unfinished job" in refused.text()


def test_the_api_removes_once_and_says_what_is_in_the_way(api):
    once_used("a/b"), add_jobs(1, "busy")
    client = api()
    assert (
        "1 unfinished job" in client.call("DELETE", "/api/task-queues/busy", status=409)["message"]
    )
    client.call("DELETE", "/api/task-queues/a/b", status=404)
    outcomes = [client.call("DELETE", "/api/task-queues/a%2Fb")["outcome"] for _ in range(2)]
    assert (outcomes, listed()) == (["removed", "not_listed"], ["busy"])
