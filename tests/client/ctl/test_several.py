"""`pause` and `resume` on several queues, and `--wait --except`."""

import json

import pytest

from queues.controls import pauses
from queues.dispatch import gates, workers
from queues.models import AuditEntry, Engine, Pause
from tests.support import deck


@pytest.fixture
def scaled_to_zero():
    report = {"stopped_for": [], "running": 0, "backlog": 0}
    gates.report("default", "rq-1", Engine.RQ, 1, {"reports": report})
    workers.deregister("default", "rq-1")


@pytest.mark.parametrize("target", [["--all"], ["default", "reports"]])
def test_an_excepted_queue_is_paused_but_not_waited_for(
    deckctl, running, scaled_to_zero, meanwhile, target
):
    left = meanwhile(lambda: deck.succeed(running))
    result = deckctl("pause", *target, "--wait", "--except", "reports")
    assert not left and result.stderr == "Waiting: default (Paused, 1 running)\n"
    assert "Did not wait for reports. No RQ gate connected: work may go on." in result.stdout
    assert deck.state("reports").holds and not deck.state("reports").drained
    answer = json.loads(deckctl("pause", *target, "--wait", "--except=reports", "--json").stdout)
    (skipped,) = answer["not_waited_for"]
    assert (answer["wait"], skipped["task_queue"], skipped["drained"]) == (
        "drained",
        "reports",
        False,
    )


def test_a_mistaken_exception_pauses_nothing(deckctl, scaled_to_zero):
    said = deckctl("pause", "--all", "--wait", "--except", "reprots", code=1).stderr
    assert "Nothing was paused" in said and "Did you mean reports?" in said
    for mistake in (
        ["--all", "--except", "reports"],
        ["--all", "--wait", "--except", " "],
        ["a", "b", "--wait", "--except", "reports"],
        ["reports", "--wait", "--except", "reports"],
        ["a", ""],
    ):
        deckctl("pause", *mistake, code=2)
    assert not Pause.objects.exists()


def test_several_queues_are_paused_and_resumed_with_one_key(deckctl, running):
    pauses.pause(deck.colleague, deck.target("mail"), reason="incident")
    said = deckctl("pause", "default", "mail", "default", "--key", "deploy").stdout
    assert 'On queues "default", "mail" in' in said and "default: 1 job still finishing." in said
    assert "No job or worker has used the name mail" in said
    assert Pause.objects.filter(key="deploy").count() == 2
    said = deckctl("resume", "default", "mail", "--key", "deploy", "--reason=done").stdout
    assert AuditEntry.objects.latest("id").reason == "done"
    assert "Still held:" in said and "incident" in said
    assert [len(deck.state(name).holds) for name in ("default", "mail")] == [0, 1]


def test_a_wait_on_several_ignores_other_queues_and_fails_for_any_of_its_own(
    deckctl, running, meanwhile
):
    for name in ("a", "b"):
        deck.add_jobs(queue=name)
    answer = json.loads(deckctl("pause", "a", "b", "--wait", "--json").stdout)
    assert [one["task_queue"] for one in answer["task_queues"]] == ["a", "b"]
    assert 'worker on queue "typo"' in deckctl("pause", "a", "typo", "--wait", code=5).stderr
    meanwhile(lambda: pauses.resume(deck.colleague, deck.target("a")))
    said = deckctl("pause", "a", "default", "--wait", code=4).stderr
    assert 'The pause on queue "a" in' in said and said.endswith("--key default default\n")
