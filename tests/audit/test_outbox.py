"""Messages are stored with their change, and sent by one process at a time."""

import pytest
from django.db import transaction

from queues import sweeper
from queues.audit import outbox, webhook
from queues.audit.sentences import sentence
from queues.controls.pauses import pause, resume
from queues.db.targets import Target
from queues.models import AuditEntry, Delivery
from queues.sweep import steps
from tests.audit.receiver import SECRET, let_pass, send_all
from tests.support import wait_until
from tests.support.deck import backdate, operator, target
from tests.support.races import blocked, connect, uncommitted

pytestmark = pytest.mark.usefixtures("receiver")


def test_nothing_is_sent_before_the_commit_or_after_a_rollback(receiver):
    with transaction.atomic():
        pause(operator, target("undone"))
        transaction.set_rollback(True)
    with uncommitted(pause, operator, target()):
        assert not webhook.send_next()
    send_all()
    assert [message["queue"] for message in receiver.messages] == ["default"]


def test_a_receiver_that_refuses_a_tasks_event_delays_no_pause_all_and_is_named(receiver):
    receiver.answers = [400, 200, 400, 400]
    pause(operator, Target("default", task="shop.bill"))
    pause(operator, target(None))
    send_all()
    assert receiver.events == ["task_pause", "pause"]
    for _ in range(2):
        let_pass(60)
        send_all()
    given_up = AuditEntry.objects.get(action="give_up_webhook")
    assert "task pause webhook for task shop.bill" in str(sentence(given_up))


def test_controls_and_the_sweep_go_on_while_the_receiver_hangs(receiver, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 120)
    receiver.answers = [lambda handler: receiver.released.wait(120)]
    sweeper.start()
    try:
        pause(operator, target())
        wait_until(lambda: receiver.requests)
        resume(operator, target())
        pause(operator, target(), seconds=60)
        backdate("dw_task_queue_pauses", 61, "paused_at", "deadline")
        wait_until(AuditEntry.objects.filter(action="expire").exists)
        assert receiver.events == ["pause"]
    finally:
        receiver.released.set()
        sweeper.stop()


def test_one_process_sends_at_a_time_and_another_takes_over_if_it_dies(receiver):
    pause(operator, target("a"))
    pause(operator, target("b"))
    with connect() as rival:
        for statement in outbox.TAKE.split(";"):
            rival.execute(statement, {"turn": outbox.TURN})
        taking = blocked(outbox.take)
    assert taking.result(30) is None
    let_pass(31)
    send_all()
    assert [message["queue"] for message in receiver.messages] == ["a", "b"]


def test_messages_are_owed_without_the_url_and_pruned_if_nobody_wants_them(settings):
    settings.DECK_WEBHOOK_URL = ""
    pause(operator, target())
    let_pass(3000)
    steps.run_all()
    assert Delivery.objects.count() == 1
    let_pass(601)
    steps.run_all()
    assert not Delivery.objects.exists()


@pytest.mark.slow
def test_two_real_workers_send_each_message_once_and_in_order(receiver, worker):
    settings = {"DECK_WEBHOOK_URL": receiver.url, "DECK_REMIND_AFTER": "1s"}
    workers = [worker(env=settings | {"DECK_WEBHOOK_SECRET": SECRET}) for _ in range(2)]
    receiver.answers = [503]
    for _ in range(10):
        pause(operator, target(), seconds=600)
        resume(operator, target())
    pause(operator, target())
    wait_until(lambda: "reminder" in receiver.events and not Delivery.objects.exists(), 90)
    assert receiver.events == ["pause", *["pause", "resume"] * 10, "pause", "reminder"]
    assert not any("private-part" in one.output() for one in workers)


def test_messages_outlast_a_long_stop_of_deck_itself(receiver):
    pause(operator, target())
    let_pass(7200)
    steps.run_all()
    send_all()
    assert receiver.events == ["pause"]
