"""What the webhook says, and how it is signed."""

import logging
import re

import pytest
from django.core.exceptions import ImproperlyConfigured

from queues import conf, reminders
from queues.audit import webhook
from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from queues.models import Delivery
from queues.sweep import steps
from tests.audit.receiver import SECRET, let_pass, send_all
from tests.support import free_port
from tests.support.deck import colleague, operator, target
from tests.support.manual import examples
from tests.support.visitor import report_gate

PAGE = "docs/webhook.md"

pytestmark = pytest.mark.usefixtures("receiver")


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


def test_a_gated_queue_is_not_said_to_be_paused_before_its_gates_confirm(receiver, daily):
    report_gate("w1", "mail")
    pause(operator, target("mail"))
    pause(operator, target(None), seconds=60)
    resume(operator, target(None))
    daily(-5, "mail", reason="")
    set_limits(operator, target("mail"), {"active": False})
    pause(operator, target("plain"))
    send_all()
    assert receiver.events == ["pause", "pause", "resume", "pause", "deactivate", "pause"]
    *gated, plain = [message["text"] for message in receiver.messages]
    caveat = " Celery workers stop only once their gates confirm."
    assert gated[0] == f"operator set a pause on mail until resumed.{caveat}"
    assert all(text.endswith(caveat) for text in gated)
    assert plain == "operator paused plain until resumed."


def test_a_resume_speaks_only_of_the_gates_of_queues_that_stay_held(receiver):
    report_gate("w1", "mail")
    pause(operator, target("plain"))
    pause(operator, target(None))
    resume(operator, target(None))
    send_all()
    text = receiver.messages[-1]["text"]
    assert "Still held: plain" in text and "Celery" not in text


def test_a_resume_that_leaves_no_hold_says_nothing_of_gates(receiver):
    report_gate("w1", "mail")
    pause(operator, target("mail"))
    resume(operator, target("mail"))
    send_all()
    assert receiver.messages[-1]["text"] == "operator resumed mail."
