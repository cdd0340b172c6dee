import logging
import re
import time
from email.utils import formatdate

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.test import override_settings

from queues import conf, sweeper
from queues.audit import outbox, reminders, webhook
from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from queues.models import AuditEntry, Delivery
from queues.sweep import steps
from tests.audit.receiver import receiving
from tests.support import free_port, wait_until
from tests.support.deck import backdate, colleague, operator, target
from tests.support.manual import examples
from tests.support.races import blocked, connect, in_thread, uncommitted

SECRET = "a secret for the test"
PAGE = "docs/webhook.md"


@pytest.fixture(autouse=True)
def receiver(settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with receiving() as receiver:
        settings.DECK_WEBHOOK_URL, settings.DECK_WEBHOOK_SECRET = receiver.url, SECRET
        yield receiver


def send_all():
    while webhook.send_next():
        pass


def let_pass(seconds):
    backdate("deck_delivery", seconds, "created_at", "due_at", "sending_until")
    backdate("deck_delivery", seconds, "wrong_address_since")
    backdate("dw_task_queue_pauses", seconds, "paused_at", "deadline", "reminded_at")


def test_pauses_resumes_expiries_and_limit_changes_arrive_in_order(receiver, settings):
    settings.DECK_ENVIRONMENT = "production"
    pause(operator, target("mail"), reason="vendor outage")
    pause(colleague, target("mail"), seconds=60, key="deploy")
    resume(colleague, target("mail"))
    let_pass(61)
    steps.run_all()
    set_limits(operator, target("mail"), {"max_workers": 4})
    send_all()
    texts = [message["text"].removeprefix("[production] ") for message in receiver.messages]
    assert [text.partition(" Still held: mail paused by on-call ")[0] for text in texts] == [
        "operator paused mail until resumed. Reason: vendor outage",
        "on-call paused mail for 1m (key deploy).",
        "on-call resumed mail, paused by operator.",
        "The pause by on-call on mail reached its deadline (key deploy).",
        "operator changed the limits of mail: max workers from no cap to 4.",
    ]
    assert "Still held" in texts[2] and "Still held" not in texts[3]
    assert receiver.messages[0]["text"].startswith("[production] ")
    assert receiver.messages[-1]["after"] == {"max_workers": 4}
    assert not Delivery.objects.exists()


def test_the_documented_check_accepts_the_signature_and_nothing_altered(receiver):
    pause(operator, target("очередь"))
    send_all()
    example = {}
    exec(examples(PAGE, "python")[0], example)
    [(headers, body)] = receiver.requests
    assert example["is_from_deck"](SECRET, headers, body)
    assert not example["is_from_deck"]("another", headers, body)
    assert not example["is_from_deck"](SECRET, headers, body + b" ")
    headers.replace_header("Deck-Timestamp", str(int(headers["Deck-Timestamp"]) + 1))
    assert not example["is_from_deck"](SECRET, headers, body)


def test_the_documented_fields_are_those_of_a_change_and_of_a_reminder(receiver):
    pause(operator, target())
    let_pass(3600)
    reminders.remind()
    send_all()
    documented = examples(PAGE, "json")[0]
    fields = set(re.findall(r'^  "(\w+)":', documented, re.MULTILINE))
    assert [set(message) for message in receiver.messages] == [fields, fields]


def test_without_a_secret_nothing_pretends_to_be_signed(receiver, settings):
    settings.DECK_WEBHOOK_SECRET = ""
    pause(operator, target())
    send_all()
    [(headers, _)] = receiver.requests
    assert "Deck-Signature" not in headers


def test_mentions_and_links_in_a_name_or_reason_stay_text(receiver):
    reason = "<!channel> @here & <https://example.com|click>\noperator resumed it"
    pause(operator, target("<@U1>"), reason=reason)
    send_all()
    [message] = receiver.messages
    assert not re.search(r"[<>\n]|@\w|& ", message["text"])
    assert "&lt;!channel&gt;" in message["text"]
    assert (message["queue"], message["reason"]) == ("<@U1>", reason)


def test_nothing_is_sent_before_the_commit_or_after_a_rollback(receiver):
    with transaction.atomic():
        pause(operator, target("undone"))
        transaction.set_rollback(True)
    with uncommitted(pause, operator, target()):
        assert not webhook.send_next()
    send_all()
    assert [message["queue"] for message in receiver.messages] == ["default"]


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


def test_the_url_is_never_logged(settings, caplog):
    for logger in (None, "httpx"):
        caplog.set_level(logging.DEBUG, logger)
    pause(operator, target())
    send_all()
    settings.DECK_WEBHOOK_URL = f"http://127.0.0.1:{free_port()}/private-part"
    resume(operator, target())
    webhook.send_next()
    assert "webhook_failed" in caplog.text
    assert "private-part" not in str([(r.getMessage(), vars(r)) for r in caplog.records])

    settings.DECK_WEBHOOK_URL = "example.com/private-part"
    with pytest.raises(ImproperlyConfigured) as refusal:
        conf.webhook_url()
    assert "private-part" not in str(refusal.value)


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


def test_messages_outlast_a_long_stop_of_deck_itself(receiver):
    pause(operator, target())
    let_pass(7200)
    steps.run_all()
    send_all()
    assert receiver.events == ["pause"]
