"""Pausing a task or a group. Its queue is null, yet nothing may take it for Pause all."""

import logging

import pytest

from queues import conf, reminders
from queues.audit.pause_records import catch_up_all
from queues.audit.sentences import sentence
from queues.controls import namespaces
from queues.controls.pauses import Outcome, pause, resume
from queues.db.queries import now
from queues.db.targets import Target
from queues.dispatch import gates, holds
from queues.errors import Conflict, Forbidden
from queues.models import AuditEntry, Pause
from queues.reports import charts
from queues.reports.activity import recent_changes
from queues.reports.last_pauses import last_pauses
from tests.support.audit import messages
from tests.support.deck import admin, backdate, colleague, operator, principal, state, target
from tests.support.visitor import report_gate

TASK, GROUP = Target("default", task="shop.bill"), Target("default", group="customer:7")
EVERYTHING = target(None)
both = pytest.mark.parametrize("narrow", [TASK, GROUP], ids=["task", "group"])


def age(seconds):
    backdate("dw_task_queue_pauses", seconds, "paused_at", "deadline")


@both
def test_its_life_is_audited_announced_and_logged_under_names_of_its_own(narrow, caplog):
    caplog.set_level(logging.INFO, "queues.audit")
    name = f"{narrow.kind} {narrow.name}"
    assert pause(operator, narrow, seconds=60).message == f"Pause set on {name}, for 1m."
    assert pause(colleague, narrow, seconds=120).outcome == Outcome.DEADLINE_MOVED
    age(200)
    catch_up_all()
    pause(operator, narrow, reason="vendor")
    assert pause(colleague, narrow).outcome == Outcome.ALREADY_PAUSED
    age(4000)
    reminders.remind()
    assert resume(colleague, narrow).message == f"Resumed {name}."

    changes = ["pause", "move_deadline", "expire", "pause", "resume"]
    actions = [f"{narrow.kind}_{change}" for change in changes]
    entries = AuditEntry.objects.order_by("id")
    assert [entry.action for entry in entries] == actions
    assert [record.msg for record in caplog.records if record.name == "queues.audit"] == actions
    assert str(sentence(entries.last())) == f"on-call resumed {name}, paused by operator"
    sent = messages()
    assert [one["event"] for one in sent] == [*actions[:4], f"{narrow.kind}_reminder", actions[4]]
    assert {(one["task"], one["group"]) for one in sent} == {(narrow.task, narrow.group)}
    assert all(name in one["text"].lower() for one in sent)


def test_the_same_name_and_key_on_another_target_is_another_pause():
    same = [target("x"), Target("default", task="x"), Target("default", group="x"), EVERYTHING]
    assert {pause(operator, one).outcome for one in same} == {Outcome.PAUSED}
    pause(operator, same[1], key="deploy")
    for one in same:
        assert holds.with_key(holds.within(EVERYTHING), one, "default").target == one
    assert holds.with_key(holds.within(EVERYTHING), None, "default").target == EVERYTHING
    lifted = resume(operator, same[1])
    assert [(hold.target, hold.key) for hold in lifted.holds] == [
        (EVERYTHING, "default"),
        (same[1], "deploy"),
    ]
    assert Pause.objects.filter(resumed_at=None).count() == 4


@both
def test_it_holds_no_queue_and_no_gate_hears_of_it(narrow):
    report_gate("celery@1", "mail")
    before = gates.instructions("default", ["mail"])
    [hold] = pause(operator, narrow).holds
    after = gates.instructions("default", ["mail"])
    assert (after.version, after.holds) == (before.version, {"mail": []})
    assert not hold.covered(["mail"]) and not state("mail").holds and not holds.on(EVERYTHING)
    assert "gates" not in messages()[0]["text"]


@both
def test_it_is_no_part_of_a_queues_or_the_namespaces_history(narrow):
    pause(operator, narrow)
    resume(operator, narrow)
    assert last_pauses("default", [None, "mail"], now()) == {}
    assert charts.history(admin, target("mail"), charts.PERIODS["1h"]).paused == []
    assert recent_changes(admin, target("mail")) == []
    assert len(recent_changes(principal("viewer"), narrow)) == 2


def test_resume_all_lifts_none_and_says_which_stay():
    report_gate("celery@1", "mail")
    pause(operator, TASK)
    assert resume(operator, EVERYTHING).outcome == Outcome.NOT_PAUSED
    pause(operator, EVERYTHING)
    result = resume(operator, EVERYTHING)
    assert result.message == "Resumed all queues except task shop.bill, which stays held."
    assert not result.holds and holds.on(TASK)
    assert "Still held: Task shop.bill paused" in (said := messages()[-1]["text"])
    assert "gates" not in said


def test_it_needs_an_operator_of_its_namespace_and_goes_with_that():
    namespaces.create_namespace(admin, "billing")
    there = Target("billing", task="shop.bill")
    for stranger in principal("viewer"), principal("admin", namespaces=["default"]):
        with pytest.raises(Forbidden):
            pause(stranger, there)
    pause(operator, there)
    assert not holds.on(TASK)
    namespaces.delete_namespace(admin, "billing")
    assert not Pause.objects.exists()


def test_a_namespace_has_only_so_many(monkeypatch):
    monkeypatch.setattr(conf, "MOST_NARROW", 2)
    pause(operator, TASK, seconds=60)
    pause(operator, GROUP)
    with pytest.raises(Conflict, match="at most 2 pauses"):
        pause(operator, GROUP, key="another")
    assert pause(operator, TASK, seconds=30).changed and pause(operator, target()).changed
    age(40)
    assert pause(operator, GROUP, key="another").changed
