"""`deckctl pause --wait`, as a deploy script runs it."""

import json
import signal

import pytest
from deck_client.ctl.deck import Deck
from deck_client.errors import Unreachable

from queues.controls import pauses
from queues.dispatch import gates, workers
from queues.models import Engine
from tests.support import deck

pytestmark = pytest.mark.lengthy


@pytest.mark.parametrize("target", ["default", "--all"])
def test_it_returns_only_when_the_running_job_ends(deckctl, running, meanwhile, target):
    left = meanwhile(lambda: None, lambda: deck.succeed(running))
    result = deckctl("pause", target, "--wait")
    assert not left and "Drained" in result.stdout
    assert result.stderr == "Waiting: default (Paused, 1 running)\n"
    assert deck.state().drained


@pytest.mark.parametrize("target", ["default", "--all"])
def test_a_timeout_names_what_runs_and_leaves_the_pause_on(deckctl, running, target):
    result = deckctl(
        "pause", target, "--key", "deploy", "--wait", "--timeout", "1s", "--json", code=3
    )
    assert f"job {running.id}, tests.support.tasks.echo, on worker" in result.stderr
    assert f"deckctl resume --namespace default --key deploy {target}" in result.stderr
    assert json.loads(result.stdout)["wait"] == "timed_out"
    assert deck.state().holds


def test_it_fails_when_its_own_pause_ends_even_if_another_holds_the_queue(
    deckctl, running, meanwhile
):
    def swap():
        pauses.pause(deck.colleague, deck.target())
        pauses.resume(deck.colleague, deck.target(), key="deploy")
        deck.succeed(running)

    meanwhile(swap)
    assert (
        "ended meanwhile" in deckctl("pause", "default", "--key", "Deploy", "--wait", code=4).stderr
    )


def test_it_fails_when_a_timed_pause_runs_out_first(deckctl, running, meanwhile):
    meanwhile(lambda: deck.backdate("dw_task_queue_pauses", 700, "paused_at", "deadline"))
    deckctl("pause", "default", "--for", "10m", "--wait", code=4)


def test_a_name_that_was_never_used_is_not_called_drained(deckctl, running):
    for _ in range(2):  # The first pause lists the name, which must not make it look used.
        assert "typo" in deckctl("pause", "defualt", "--wait", code=5).stderr


def test_it_waits_for_each_gate_to_confirm_and_finish(deckctl, meanwhile):
    def report(sequence, running):
        stopped_for = [hold.version for hold in deck.state().holds]
        queue = {"stopped_for": stopped_for, "running": running, "backlog": 0}
        gates.report("default", "rq-1", Engine.RQ, sequence, {"default": queue})

    report(1, 0)
    left = meanwhile(lambda: report(2, 1), lambda: report(3, 0))
    assert "0 of 1 worker confirmed" in deckctl("pause", "default", "--wait").stderr
    assert not left


def test_a_silent_or_missing_gate_is_named_and_never_drained(deckctl):
    gates.report(
        "default",
        "rq-1",
        Engine.RQ,
        1,
        {"default": {"stopped_for": [], "running": 0, "backlog": 0}},
    )
    deck.backdate("deck_worker", 100, "last_seen_at")
    said = deckctl("pause", "default", "--wait", "--timeout", "1s", code=3).stderr
    assert "waiting for rq-1 (silent)" in said and "rq worker rq-1, which is silent" in said
    workers.deregister("default", "rq-1")
    assert "No RQ gate connected" in deckctl("status", "default").stdout


def test_it_waits_through_an_outage(deckctl, running, meanwhile, monkeypatch):
    def unreachable(*args, **kwargs):
        raise Unreachable("Cannot reach Deck")

    meanwhile(
        lambda: monkeypatch.setattr(Deck, "request", unreachable),
        lambda: (monkeypatch.delattr(Deck, "request"), deck.succeed(running)),
    )
    assert "Waiting: Cannot reach Deck" in deckctl("pause", "default", "--wait").stderr


def test_ctrl_c_says_that_the_pause_stays_on(deckctl, running, spawn):
    child = spawn("python", "-m", "deck_client.ctl", "pause", "default", "--wait", env=deckctl.env)
    child.wait_for_output("Waiting:")
    child.send_signal(signal.SIGINT)
    assert "The pause stays on" in child.finish(status=130)


def test_a_later_pause_with_the_same_key_is_not_taken_for_its_own(deckctl, running, meanwhile):
    def replace():
        pauses.resume(deck.colleague, deck.target())
        pauses.pause(deck.colleague, deck.target(), seconds=600)
        deck.succeed(running)

    meanwhile(replace)
    assert "by on-call" in deckctl("pause", "default", "--wait", code=4).stderr


def test_its_json_does_not_say_paused_once_the_pause_has_ended(deckctl, running, meanwhile):
    meanwhile(lambda: pauses.resume(deck.colleague, deck.target()))
    answer = json.loads(deckctl("pause", "default", "--wait", "--json", code=4).stdout)
    assert (answer["wait"], answer["holds"], answer["drained"]) == ("pause_ended", [], False)
    assert not answer.keys() & {"activity_dispatch", "stopped"}


def test_the_command_that_it_suggests_goes_to_the_same_deck(deckctl, site):
    said = deckctl("pause", "typo", "--wait", "--url", site.url, code=5, DECK_URL="").stderr
    assert f"deckctl resume --url {site.url} --namespace default" in said
