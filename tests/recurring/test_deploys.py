"""Among live workers' declarations, the one that appeared last wins."""

from datetime import timedelta

import pytest

from queues.controls import namespaces
from queues.db.queries import now
from queues.dispatch import workers
from queues.models import Declaration, Job, TaskSchedule, Worker
from queues.recurring import advancing, declarations
from tests.support.deck import admin, backdate, take
from tests.support.recurring import daily, declared, make_due, occur, start_worker, stop_worker


@pytest.fixture
def old():
    return declared(daily(6))


@pytest.fixture
def new():
    return declared(daily(18), queue="reports")


def in_force(version):
    schedule = TaskSchedule.objects.get()
    return (schedule.declaration.queue, schedule.next_at) == (
        version.kind["queue"],
        version.cron.next_after(now()),
    )


def test_an_old_worker_does_not_undo_a_change_even_when_it_restarts(old, new):
    start_worker("old", old)
    start_worker("new", new)
    assert in_force(new)
    stop_worker("old")
    start_worker("old again", old)
    assert in_force(new) and not Job.objects.exists()
    occur()
    assert Job.objects.get().queue == "reports"


def test_an_old_worker_does_not_remove_a_new_schedule(new):
    start_worker("new", new)
    start_worker("old")
    occur()
    assert Job.objects.count() == 1


def test_a_rollback_wins_while_the_newer_workers_still_run(old, new):
    start_worker("old", old)
    start_worker("new", new)
    stop_worker("old")
    backdate("deck_worker", 120, "last_seen_at")
    start_worker("rolled back", old)
    assert in_force(old)


@pytest.mark.parametrize("how", ["leaves", "shuts down", "falls silent"])
def test_an_abandoned_deploy_gives_way_when_its_last_worker_goes(old, new, how):
    start_worker("old", old)
    start_worker("new", new)
    if how == "falls silent":
        Worker.objects.filter(name="new").update(last_seen_at=now() - timedelta(hours=1))
    else:
        (workers.deregister if how == "leaves" else workers.announce_shutdown)("default", "new")
    advancing.advance_all()
    assert in_force(old)


def test_an_occurrence_that_is_due_survives_a_change_and_is_made_once(old, new):
    start_worker("old", old)
    make_due()
    start_worker("new", new)
    assert len(take(queue="reports")) == 1
    stop_worker("new")
    start_worker("new again", new)
    assert Job.objects.count() == 1 and in_force(new)


def test_an_occurrence_that_passes_while_the_only_new_worker_restarts_is_made_once(
    old, monkeypatch
):
    new = declared(daily(3))
    start_worker("old", old)
    start_worker("new", new)
    due = TaskSchedule.objects.get().next_at
    monkeypatch.setattr(advancing, "now", lambda: due + timedelta(seconds=5))
    for _ in range(2):
        with monkeypatch.context() as earlier:
            earlier.setattr(advancing, "now", lambda: due - timedelta(seconds=5))
            stop_worker("new")
        start_worker("new", new)
        take()
        assert Job.objects.count() == 1


def test_namespaces_have_their_own_schedules(old, new):
    namespaces.create_namespace(admin, "eu")
    start_worker("a", old)
    start_worker("a", new, namespace="eu")
    occur()
    made = set(Job.objects.values_list("namespace", "queue"))
    assert made == {("default", "default"), ("eu", "reports")}


def test_only_declarations_that_nothing_uses_are_pruned(old, new):
    start_worker("first", declared(priority=1))
    start_worker("old", old)
    start_worker("new", new)
    Worker.objects.exclude(name="old").delete()
    backdate("deck_declaration", 2 * 86400, "appeared_at")
    declarations.prune()
    assert {one.cron for one in Declaration.objects.all()} == {
        old.cron.expression,
        new.cron.expression,
    }
