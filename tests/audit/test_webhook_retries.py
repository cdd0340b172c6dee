"""What the webhook does when its receiver fails."""

import time
from email.utils import formatdate

import pytest
from django.test import override_settings

from queues.audit import outbox, webhook
from queues.controls.pauses import pause, resume
from queues.models import Delivery
from tests.audit.receiver import let_pass, send_all
from tests.support.deck import operator, target

pytestmark = pytest.mark.usefixtures("receiver")


@pytest.mark.parametrize("status", [302, 307, 404, 429, 500])
def test_a_failure_is_retried_later_and_holds_back_only_its_own_queue(receiver, status):
    receiver.answers = [status]
    pause(operator, target("a"))
    resume(operator, target("a"))
    pause(operator, target("b"))
    with pytest.MonkeyPatch.context() as patch:  # However slow the machine, it is not due again.
        put_off = outbox.put_off
        patch.setattr(outbox, "put_off", lambda owed, _, **rest: put_off(owed, 600, **rest))
        send_all()
    assert [message["queue"] for message in receiver.messages] == ["a", "b"]
    let_pass(603)
    send_all()
    assert receiver.events[2:] == ["pause", "resume"]
    assert receiver.messages[0]["id"] == receiver.messages[2]["id"]


def test_retries_back_off_outlast_pruning_and_end_after_a_day(receiver, monkeypatch):
    delays, put_off = [], outbox.put_off
    monkeypatch.setattr(
        outbox, "put_off", lambda *args, **rest: delays.append(args[1]) or put_off(*args, **rest)
    )
    receiver.answers = [500] * 20
    pause(operator, target())
    resume(operator, target())
    for _ in range(10):
        webhook.send_next()
        let_pass(1000)
        outbox.prune()
    assert delays == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert Delivery.objects.count() == 2
    let_pass(86400)
    send_all()
    assert not Delivery.objects.exists()


def test_a_message_that_is_refused_as_such_soon_makes_way(receiver):
    receiver.answers = [400] * 3
    pause(operator, target())
    resume(operator, target())
    for _ in range(4):
        webhook.send_next()
        let_pass(10)
    assert receiver.events == ["pause", "pause", "pause", "resume"]


def test_a_receiver_that_trickles_its_answer_is_cut_off(receiver, monkeypatch, caplog):
    def trickle(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
        while not receiver.released.wait(0.02):
            handler.wfile.write(b"x")

    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.3)
    receiver.answers = [trickle]
    pause(operator, target())
    webhook.send_next()
    assert caplog.records[-1].fields["answer"] == "TimeoutError"


def test_an_endless_response_is_not_read(receiver):
    def flood(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            handler.wfile.write(b"x" * 65536)

    receiver.answers = [flood]
    pause(operator, target())
    webhook.send_next()
    assert not Delivery.objects.exists()


def retry_after(status, value):
    def answer(handler):
        handler.send_response(status)
        handler.send_header("Retry-After", value)
        handler.end_headers()

    return answer


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_delays_every_message_and_loses_none(receiver, settings, status, as_date):
    date = formatdate(time.time() + 7200, usegmt=True)
    receiver.answers = [retry_after(status, date if as_date else "7200")]
    pause(operator, target("a"))
    send_all()
    pause(operator, target("b"))

    for _ in range(7):
        let_pass(1000)
        send_all()
        with override_settings(DECK_WEBHOOK_URL=""):  # Another process sweeps.
            outbox.prune()
    assert len(receiver.messages) == 1

    let_pass(201)
    send_all()
    assert sorted(message["queue"] for message in receiver.messages) == ["a", "a", "b"]


@pytest.mark.parametrize(
    "value", ["soon", "-5", "9" * 5000, "Mon, 31 Feb 2030 00:00:00 GMT"], ids=len
)
def test_an_odd_retry_after_never_delays_past_a_day(receiver, value):
    receiver.answers = [retry_after(429, value)]
    pause(operator, target())
    webhook.send_next()
    let_pass(86401)
    send_all()
    assert receiver.events == ["pause", "pause"]


@pytest.mark.parametrize("status", [301, 401, 403, 404, 410])
def test_an_address_that_stays_wrong_is_given_up_and_the_pages_say_so(receiver, me, status):
    receiver.answers = [status] * 9
    pause(operator, target("mail"))
    resume(operator, target("mail"))
    for _ in range(2):
        webhook.send_next()
        let_pass(400)
    assert Delivery.objects.count() == 2
    assert me.open().text("#webhook") == ""

    send_all()

    assert not Delivery.objects.exists()
    notice = me.open().text("#webhook")
    assert "2 webhook messages" in notice and f"answered {status}" in notice
    activity = me.open("activity").text()
    assert f"Deck gave up sending the resume webhook for mail: it answered {status}" in activity


def test_a_404_in_the_midst_of_an_outage_is_not_a_lasting_one(receiver):
    receiver.answers = [404, 502, 502, 404]
    pause(operator, target())
    for _ in range(5):
        webhook.send_next()
        let_pass(400)
    assert receiver.events == ["pause"] * 5
