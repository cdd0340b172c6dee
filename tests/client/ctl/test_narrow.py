"""`deckctl` with `--task` and `--group`."""

import json

import pytest

from queues.controls import pauses
from queues.db.targets import Target
from queues.models import Pause
from tests.support import deck

TASK = "tests.support.tasks.echo"


@pytest.mark.parametrize("named", [("--task", TASK), ("--group", "a/b")])
def test_it_waits_for_its_own_jobs_in_every_queue_and_for_no_others(deckctl, meanwhile, named):
    deck.add_jobs(queue="mail", group="a/b")
    deck.add_jobs(task="other")
    [running], _ = deck.take(queue="mail"), deck.take()
    left = meanwhile(lambda: None, lambda: deck.succeed(running))
    result = deckctl("pause", *named, "--wait", "--reason", "vendor")
    assert not left and "Drained" in result.stdout
    assert result.stderr == "Waiting: 1 job still finishing.\n"
    status = " ".join(deckctl("status").stdout.split())
    assert f"{named[0][2:]} {named[1]} Paused, drained 0" in status and ": vendor" in status
    assert f"{named[1]} paused by" in deckctl("resume", "--all").stdout
    assert "Resumed" in deckctl("resume", *named).stdout
    assert "Nothing is held" in deckctl("status").stdout


@pytest.mark.slow
def test_a_wait_that_fails_says_why(deckctl, running):
    late = deckctl("pause", "--task", TASK, "--wait", "--timeout", "1s", "--json", code=3)
    assert f"deckctl resume --namespace default --key default --task {TASK}" in late.stderr
    assert json.loads(late.stdout)["wait"] == "timed_out"
    assert f"Did you mean {TASK}?" in deckctl("pause", "--task", "echo", "--wait", code=5).stderr
    assert "No unfinished job" in deckctl("pause", "--group", "idle", "--wait").stdout


def test_another_hold_does_not_stand_in_for_its_own(deckctl, running, meanwhile):
    def swap():
        pauses.pause(deck.colleague, deck.target(None))
        pauses.resume(deck.colleague, Target("default", task=TASK))
        deck.succeed(running)

    meanwhile(swap)
    assert "ended meanwhile" in deckctl("pause", "--task", TASK, "--wait", code=4).stderr


@pytest.mark.slow
def test_limits_are_shown_set_and_cleared(deckctl):
    deckctl("limits", "--task", TASK, "--max-workers", "2", "--rate", "30/min")
    assert "30 per minute" in deckctl("limits", "--task", TASK).stdout
    assert "Limited 0 2 30/min" in " ".join(deckctl("status").stdout.split())
    assert "only max workers" in deckctl("limits", "--group", "g", "--rate", "1/s", code=1).stderr
    deckctl("limits", "--task", TASK, "--max-workers", "none", "--rate", "none")
    assert TASK not in deckctl("status").stdout


def test_an_unclear_target_sends_nothing(deckctl):
    for words in (
        ["pause", "--task", " "],
        ["pause", "--task", "a", "--task", "b"],
        ["pause", "--task", "a", "--group", "b"],
        ["pause", "--task", "a", "--all"],
        ["pause", "--group", "a", "mail"],
        ["pause", "--task", "a", "--wait", "--except", "mail"],
        ["resume", "--group", ""],
        ["limits", "mail", "--task", "a"],
        ["limits"],
    ):
        deckctl(*words, code=2)
    assert not Pause.objects.exists()


def test_a_resume_without_the_breakers_key_says_so_and_the_status_knows_the_wait(deckctl):
    deck.add_jobs(2)
    pauses.pause(deck.colleague, Target("default", task=TASK), key="breaker")
    assert "is under the key breaker, not default" in deckctl("resume", "--task", TASK).stdout
    assert "there is no pause on default" in deckctl("resume", "default").stdout
    assert "default Active 2 - 0" in " ".join(deckctl("status").stdout.split())
