"""Pausing and resuming several queues in one step."""

import logging

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from queues.audit import many_pauses, outbox
from queues.controls import pauses, several
from queues.controls.several import pause_queues, resume_queues
from queues.db.queries import now, rows
from queues.dispatch import holds
from queues.errors import Forbidden, Invalid
from queues.models import AuditEntry, Delivery, Pause
from queues.reminders import remind
from tests.support import deck
from tests.support.audit import messages
from tests.support.deck import add_jobs, colleague, operator, state, take, target
from tests.support.races import blocked, uncommitted, uncommitted_claim

MANY = [f"q{number:02}" for number in range(12)]
MY_LOCKS = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"


def held():
    return sorted(hold.queue for hold in holds.read(["default"])[1])


def story(queue):
    """What was recorded about it, apart from times."""
    timeless = {"paused_at": None, "deadline": None}
    entries = AuditEntry.objects.filter(queue=queue).order_by("id")
    return [
        (e.action, e.actor, e.subject, e.reason, *(s and s | timeless for s in (e.before, e.after)))
        for e in entries
    ], list(
        Pause.objects.filter(queue=queue)
        .order_by("id")
        .values("key", "reason", "paused_by", "moved_by", "moved_reason", "resumed_by", "settled")
    )


@pytest.mark.parametrize("queues", [MANY[:2], MANY])
def test_each_queue_fares_as_if_it_had_been_paused_and_resumed_alone(queues):
    def both(verb, who, **options):
        alone = getattr(pauses, verb)(who, target("alone"), **options)
        together = getattr(several, f"{verb}_queues")(who, "default", queues, **options)
        assert together.outcomes == dict.fromkeys(queues, alone.outcome)
        assert together.changed == alone.changed
        assert story(queues[-1]) == story("alone")
        assert len(together.holds) == len(alone.holds) * len(queues)

    both("resume", operator)
    both("pause", operator, seconds=60, reason="first")
    both("pause", operator, seconds=90, reason="second")
    both("pause", colleague, seconds=120, reason="third")
    deck.backdate("dw_task_queue_pauses", 600, "paused_at", "deadline")
    both("pause", colleague, seconds=60)
    both("pause", operator)
    both("pause", operator, seconds=5)
    both("pause", operator, key="deploy")
    both("resume", colleague, reason="done")
    assert held() == ["alone", *queues]


def test_the_message_says_what_happened_to_each():
    pauses.pause(colleague, target("a"))
    pauses.pause(colleague, target("b"), seconds=60)
    pauses.pause(colleague, target("c"), key="deploy")
    assert pause_queues(operator, "default", ["d", "c", "b", "a", "d"], seconds=900).message == (
        "Pause set on c and d, for 15m. The pause on b now ends in 15m. "
        "Already paused until resumed: a."
    )
    assert resume_queues(operator, "default", list("abcde")).message == (
        "Resumed a, b and d. Lifted the pause on c. There was no pause on e. Still held: c."
    )
    assert resume_queues(operator, "default", ["a"]).message.startswith("Nothing changed.")


def test_a_failure_part_way_changes_nothing(monkeypatch):
    monkeypatch.setattr(several.wakeups, "wake", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        pause_queues(operator, "default", MANY)
    assert (held(), AuditEntry.objects.count(), messages()) == ([], 0, [])


@pytest.mark.parametrize("control", [pause_queues, resume_queues])
def test_bad_input_and_strangers_change_nothing(control):
    for queues in ([], ["a", " "], ["a", "b\0"], list(map(str, range(several.MOST_QUEUES + 1)))):
        with pytest.raises(Invalid):
            control(operator, "default", queues)
    for stranger in (deck.principal("viewer"), deck.principal("admin", namespaces=["eu"])):
        with pytest.raises(Forbidden):
            control(stranger, "default", ["a"])
    assert not AuditEntry.objects.exists()


def test_it_waits_for_a_claim_in_flight_on_any_of_them():
    add_jobs(2, "b")
    with uncommitted_claim("b") as status:
        pausing = blocked(pause_queues, operator, "default", ["a", "b"])
    pausing.result(30)
    assert (status, state("b").progress, take(1, "b")) == ("leased", "1 job still finishing.", [])


def test_claims_and_controls_that_waited_for_it_see_it():
    add_jobs(1, "b")
    with uncommitted(pause_queues, operator, "default", ["a", "b"]):
        claiming = blocked(take, 1, "b")
        single = blocked(pauses.pause, colleague, target("a"))
        rival = blocked(pause_queues, colleague, "default", ["b", "a"])
    assert claiming.result(30) == []
    assert not single.result(30).changed and not rival.result(30).changed


def test_any_number_take_one_lock_and_a_few_statements():
    count = 200
    queues = list(map(str, range(count)))
    for control, options in (
        (pause_queues, {"seconds": 600}),
        (pause_queues, {}),
        (resume_queues, {}),
    ):
        with CaptureQueriesContext(connection) as queries, transaction.atomic():
            assert control(operator, "default", queues, **options).changed
            assert rows(MY_LOCKS) == [(1,)]
        assert len(queries) < 25
    assert (held(), AuditEntry.objects.count(), len(messages())) == ([], 3 * count, 3)


def test_a_few_are_announced_one_by_one_and_many_as_one(caplog):
    pause_queues(operator, "default", ["a", "b"])
    with caplog.at_level(logging.INFO, "queues.audit"):
        pause_queues(operator, "default", MANY, seconds=60)
    assert [record.fields["queue"] for record in caplog.records][-12:] == MANY
    deck.backdate("dw_task_queue_pauses", 600, "paused_at", "deadline")
    many_pauses.sweep()
    pause_queues(colleague, "default", MANY)
    resume_queues(operator, "default", ["a", *MANY])

    sent = messages()
    assert [(one["event"], one["queue"]) for one in sent[:2]] == [("pause", "a"), ("pause", "b")]
    assert sent[2]["queues"] == MANY and sent[2]["queue_count"] == 12
    twelve = "12 queues (q00, q01, q02 and 9 more)"
    assert [(one["event"], one["text"]) for one in sent[2:]] == [
        ("pause_queues", f"operator paused {twelve} for 1m."),
        ("expire_queues", f"The pause by operator on {twelve} reached its deadline."),
        ("pause_queues", f"on-call paused {twelve} until resumed."),
        (
            "resume_queues",
            "operator resumed 13 queues (a, q00, q01 and 10 more), paused by several people.",
        ),
    ]


def test_the_api_answers_for_each_queue(api):
    add_jobs(1, "mail")
    client, path = api(), "/api/activity-dispatch"
    answer = client.send_to(f"{path}/pause", task_queues=["mail", "mial"], key="deploy")
    mail, typo = answer["task_queues"]
    assert answer["message"] == "Pause set on mail and mial with key deploy, until resumed."
    assert (mail["outcome"], mail["drained"], mail["holds"][0]["key"]) == ("paused", True, "deploy")
    assert (mail["unknown_name"], typo["unknown_name"]["near"]) == (None, ["mail"])

    for body in ({}, {"task_queues": []}, {"task_queues": ["mail", ""]}, {"task_queues": "mail"}):
        client.send_to(f"{path}/resume", 422, key="deploy", **body)
    client.send_to(f"{path}/resume?key=deploy", 422, task_queues=["mail"])
    answer = client.send_to(f"{path}/resume", task_queues=["mail"], key="deploy")
    assert (answer["task_queues"][0]["outcome"], held()) == ("resumed", ["mial"])


def test_many_that_were_paused_together_share_a_reminder():
    pause_queues(operator, "default", MANY, reason="deploy"), pauses.pause(colleague, target("a"))
    deck.backdate("dw_task_queue_pauses", 3 * 86400, "paused_at")
    remind(), remind()
    many, one = messages()[2:]
    assert (many["event"], many["queues"], one["queue"]) == ("reminder_queues", MANY, "a")
    assert many["text"].startswith("Reminder: 12 queues (q00, q01, q02 and 9 more) paused by oper")


def test_a_message_about_many_never_overtakes_nor_is_overtaken_by_one_about_a_queue_in_it():
    pauses.pause(operator, target("q00"))
    pause_queues(operator, "default", MANY)
    pauses.resume(operator, target("q01"))
    for event in ("pause", "pause_queues", "resume"):
        owed = outbox.take()
        outbox.put_off(owed, 3600, all_wait=0, wrong_address=False)
        Delivery.objects.exclude(id=owed.id).update(due_at=now())
        assert (owed.message["event"], outbox.take()) == (event, None)
        outbox.settle(owed)
