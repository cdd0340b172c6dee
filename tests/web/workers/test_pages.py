"""The Workers page, and what the pages say of gated queues."""

import pytest

from queues.controls import pauses
from queues.controls.workers import forget_engine
from queues.dispatch import workers
from queues.errors import Conflict
from queues.models import AuditEntry, Engine
from queues.sweep import steps
from tests.support.deck import add_jobs, backdate, colleague, state, take, target
from tests.support.visitor import add_worker, report_gate


def go_silent():
    backdate("deck_worker", 7200, "last_seen_at")


def test_a_worker_is_listed_with_what_it_holds(me):
    add_worker(host="box-1", build="v7", slots=4)
    add_jobs(3)
    take(2)
    pauses.pause(colleague, target())
    cells = me.open("workers").texts("tbody tr > *")
    assert cells[:6] == ["worker", "Django", "box-1", "v7", "default", "2 of 4"]
    assert cells[7:] == ["Enforced default", ""]
    assert "No worker matches" in me.open("workers", q="box-2").text()


def test_a_gated_row_goes_from_pausing_to_drained(me):
    def row():
        return me.open().text("td.state .badge")

    report_gate("one", "mail")
    report_gate("two", "mail")
    pauses.pause(colleague, target("mail"))
    report_gate("one", "mail", stopped=True, running=4)
    assert row() == "Pausing, 1 of 2 workers confirmed"
    assert "waiting for two" in me.open().text("#banners")
    assert me.open().text("h1") == "mail is not yet confirmed paused"
    report_gate("two", "mail", stopped=True)
    assert row() == "Paused, 4 running"
    report_gate("one", "mail", stopped=True)
    assert row() == "Paused, drained"
    assert "gated workers only" in me.open().text("#banners")


def test_a_silent_gate_is_named_until_it_is_forgotten(me):
    report_gate("frozen", "mail")
    go_silent()
    pauses.pause(colleague, target("mail"))
    report_gate("well", "mail", stopped=True)
    banner = me.open().text("#banners")
    assert "waiting for frozen (silent)" in banner and "Drained" not in banner

    page = me.open("workers")
    assert page.texts("td.actions") == ["Forget", ""]
    step = page.follow("Forget frozen")
    assert "may still be consuming" in step.text()
    assert "Drained" in step.press("Forget worker", reason="host is gone").text("#banners")
    assert AuditEntry.objects.get(action="forget_worker").subject == "frozen"


def test_a_worker_that_came_back_is_not_forgotten(me):
    add_worker()
    go_silent()
    step = me.open("forget_worker", worker="worker")
    workers.touch("default", "worker")
    assert "in touch again" in step.press("Forget worker").text()
    assert state().workers


def test_with_no_gate_connected_a_queue_is_never_called_drained(me):
    report_gate("gone", "mail", Engine.RQ)
    workers.deregister("default", "gone")
    assert "No RQ gate connected" in me.open().text("td.state")
    pauses.pause(colleague, target("mail"))
    seen = me.open()
    assert "No RQ gate connected" in seen.text("#banners") and "drained" not in seen.text().lower()


def test_limits_are_not_offered_where_they_would_do_nothing(me):
    report_gate("one", "mail")
    pauses.pause(colleague, target("mail"))
    page = me.open("queue", queue="mail")
    assert page.texts("#limits dt") == ["Max workers", "Rate limit", "Zombie timeout", "Breaker"]
    assert not page.follow("Change limits").html.select("[name=max_attempts]")
    page.follow("Resume").press("Resume queue")
    assert not state("mail").holds


def test_a_shared_name_is_one_row_whose_limits_say_what_they_cover(me):
    report_gate("one", "default", backlog=10)
    add_jobs(2)
    assert me.open().texts("tbody th") == ["default Celery, Django"]
    assert me.open().text("[data-label=Waiting]") == "12"
    limits = me.open("queue", queue="default")
    assert "Deck cannot enforce max attempts in Celery." in limits.text("#limits")
    assert limits.follow("Change limits").html.select("[name=max_attempts]")


def test_kafka_shows_which_cause_holds_which_partitions(me):
    pauses.pause(colleague, target("group"))
    both = ["orders-0", "orders-1"]
    causes = {"assigned": both, "pause": both, "backpressure": [], "stall": both[1:]}
    report_gate("consumer", "group", Engine.KAFKA, stopped=True, partitions=causes)
    page = me.open("queue", queue="group")
    assert page.texts("#partitions td") == ["Paused", "orders-0", "Paused Stalled", "orders-1"]
    assert "group is untouched" in page.text("#banners") and "Lag grows" in page.text("#banners")


def test_a_departed_gate_is_missed_until_an_operator_forgets_its_engine(me):
    report_gate("gate", "default", Engine.CELERY)
    pauses.pause(colleague, target())
    with pytest.raises(Conflict, match="still serves"):
        forget_engine(colleague, target(), Engine.CELERY)
    workers.deregister("default", "gate")
    backdate("deck_worker", 7200, "gone_at", "last_seen_at")
    add_worker()
    steps.run_all()
    assert state().summary == "Pausing, no Celery gate connected"
    assert "Forget Celery" in me.open("queue", queue="default").text("#workers")

    me.open("forget_engine", queue="default", engine="celery").press(
        "Forget Celery", reason="moved"
    )
    assert state().summary == "Paused, drained"
    assert AuditEntry.objects.get(action="forget_engine").reason == "moved"
