"""Open-ended pauses are mentioned again."""

import re

import pytest

from queues import reminders
from queues.controls.pauses import pause, resume
from queues.models import Delivery
from tests.audit.receiver import let_pass, send_all
from tests.support.deck import operator, target
from tests.support.races import in_thread, uncommitted
from tests.support.visitor import report_gate

pytestmark = pytest.mark.usefixtures("receiver")


def test_an_open_ended_pause_is_recalled_after_an_hour_and_then_daily(receiver):
    pause(operator, target("mail"), reason="vendor outage")
    pause(operator, target("timed"), seconds=7 * 86400)
    counts = []
    for seconds in (3400, 200, 86000, 400):
        let_pass(seconds)
        reminders.remind()
        send_all()
        counts.append(receiver.events.count("reminder"))
    assert counts == [0, 1, 1, 2]
    assert re.fullmatch(
        r"Reminder: mail paused by operator 1d 1h ago; .* Reason: vendor outage",
        receiver.messages[-1]["text"],
    )
    resume(operator, target("mail"))
    let_pass(86400)
    reminders.remind()
    send_all()
    assert receiver.events[-1] == "resume"


def test_two_processes_send_one_reminder():
    pause(operator, target())
    let_pass(3600)
    with uncommitted(reminders.remind):
        in_thread(reminders.remind).result(30)
    assert Delivery.objects.filter(message__event="reminder").count() == 1


@pytest.mark.parametrize("queue", ["mail", None])
@pytest.mark.parametrize("stopped", [False, True])
def test_a_reminder_says_paused_only_if_every_gate_has_confirmed(receiver, queue, stopped):
    pause(operator, target(queue))
    let_pass(3600)
    report_gate("w1", "mail", stopped=stopped)
    reminders.remind()
    send_all()
    text = receiver.messages[-1]["text"]
    assert (" paused by" in text, "waiting for w1" in text) == (stopped, not stopped)
