import json
import subprocess
import sys

import pytest
from deck_client.connection import Connection

from queues.controls import pauses
from queues.dispatch import gates
from queues.models import AuditEntry, Engine, Pause
from tests.support import deck, free_port


def test_pause_names_its_target_and_records_who_why_and_through_what(deckctl, site):
    deck.add_jobs(queue="a/b")
    said = deckctl("pause", "a/b", "--for", " 15 MIN", "--reason", "vendor outage").stdout
    assert f'queue "a/b" in namespace default at {site.url}:\nPause set on a/b, for 15m.' in said
    assert "by deploy" in said and "ends in 15m" in said and "vendor outage" in said
    assert [hold.duration_seconds for hold in deck.state("a/b").holds] == [900]
    assert AuditEntry.objects.get(action="pause").entrance == "deckctl"


@pytest.mark.parametrize("target", ["default", "--all"])
def test_it_does_not_say_paused_while_a_gate_can_still_start_jobs(deckctl, target):
    report = {"stopped_for": [], "running": 0, "backlog": 0}
    gates.report("default", "rq-1", Engine.RQ, 1, {"default": report})
    said = deckctl("pause", target).stdout
    assert " pausing by" in said and "waiting for rq-1" in said and "paused" not in said.lower()

    report["stopped_for"] = [hold.version for hold in deck.state().holds]
    gates.report("default", "rq-1", Engine.RQ, 2, {"default": report})
    assert " paused by" in deckctl("pause", target, "--key", "other").stdout


def test_a_scripts_resume_leaves_a_colleagues_pause_and_lists_it(deckctl):
    pauses.pause(deck.colleague, deck.target(), reason="incident")
    deckctl("pause", "default", "--key", "deploy")
    said = deckctl("resume", "default", "--key", "deploy").stdout
    assert "Still held:" in said and "by on-call" in said and "incident" in said
    assert "Nothing changed" in deckctl("resume", "default", "--key", "deploy").stdout
    assert len(deck.state().holds) == 1


def test_resume_all_lists_the_queues_that_stay_held(deckctl):
    pauses.pause(deck.colleague, deck.target("mail"))
    deckctl("pause", "--all")
    assert deck.state("other").holds
    said = deckctl("resume", "--all").stdout
    assert "mail paused by on-call" in said and "Nothing holds" not in said
    assert list(json.loads(deckctl("resume", "--all", "--json").stdout)["held_queues"]) == ["mail"]


def test_status_shows_counts_and_holds_and_escapes_other_peoples_text(deckctl, make_token):
    deck.add_jobs(3, "mail")
    deck.take(1, "mail")
    pauses.pause(deck.colleague, deck.target("mail"), reason="one\ntwo\x1b[2J")
    viewer = make_token("viewer")

    said = deckctl("status", DECK_TOKEN=viewer).stdout
    assert "mail   Paused, 1 running        2" in said and r"one\ntwo\x1b[2J" in said
    assert "tests.support.tasks.echo, on worker" in deckctl("status", "mail").stdout
    listing = json.loads(deckctl("--json", "--token", viewer, "status", DECK_TOKEN="").stdout)
    assert [queue["name"] for queue in listing["task_queues"]] == ["mail"]


def test_limits_are_set_shown_and_cleared(deckctl):
    options = ["--max-workers", "4", "--zombie-timeout", "1h30m", "--max-attempts", "3"]
    deckctl("limits", "default", *options, "--rate", "100 per Minute", "--inactive")
    said = " ".join(deckctl("limits", "default").stdout.split())
    assert "Max workers 4 Rate limit 100 per minute Zombie timeout 1h 30m Max attempts 3" in said
    assert "Active No" in said and "default deactivated by deploy" in said

    deckctl("limits", "default", "--max-workers", "none", "--rate", "none", "--active")
    left = {name: value for name, value in deck.state().limits.by_field().items() if value}
    assert left == {"zombie_timeout_seconds": 5400, "max_attempts": 3, "active": True}
    assert "use Pause" in deckctl("limits", "default", "--max-workers", "0", code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["pause"], "Name a queue or give --all"),
        (["pause", "q", "--all"], "not both"),
        (["pause", ""], "blank"),
        (["pause", "--all", "--namespace", ""], "--namespace is blank"),
        (["-n", " ", "resume", "--all"], "--namespace is blank"),
        (["pause", "q", "--for", "15"], "Add a unit"),
        (["pause", "q", "--for", "1:30"], "hours or minutes"),
        (["pause", "q", "--for", "-5m"], "at least 1s"),
        (["pause", "q", "--timeout", "5m"], "use --for"),
        (["limits", "q", "--rate", "10"], "like 10/s"),
        (["limits", "q", "--rate", "10/ms"], "like 10/s"),
        (["limits", "q", "--rate", "10/day"], "like 10/s"),
    ],
)
def test_an_unclear_command_is_refused_before_anything_is_sent(deckctl, site, arguments, says):
    assert says in deckctl(*arguments, code=2).stderr
    assert not site.runs


def test_a_refusal_or_a_missing_setting_names_its_cause(deckctl, make_token):
    for env, says in [
        ({"DECK_TOKEN": ""}, "DECK_TOKEN is not set"),
        ({"DECK_TOKEN": "wrong"}, "401"),
        ({"DECK_TOKEN": make_token("viewer")}, "operator or admin"),
        ({"DECK_NAMESPACE": "nowhere"}, "no namespace named 'nowhere'"),
        ({"DECK_URL": f"http://127.0.0.1:{free_port()}"}, "Cannot reach Deck"),
    ]:
        assert says in deckctl("pause", "default", code=1, **env).stderr
    assert "A key is" in deckctl("pause", "default", "--key", "", code=1).stderr
    assert not Pause.objects.exists()


def test_against_an_older_deck_it_says_so_and_that_the_pause_was_made(deckctl, monkeypatch):
    request = Connection.request

    def without_sentences(*args, **kwargs):
        newer = ("message", "progress", "limits_in_words")
        return {key: value for key, value in request(*args, **kwargs).items() if key not in newer}

    monkeypatch.setattr(Connection, "request", without_sentences)
    said = deckctl("pause", "default", code=1).stderr
    assert 'carried out, and its outcome is "paused"' in said and "older than this deckctl" in said
    assert deck.state().holds
    for command in (["status"], ["status", "default"], ["limits", "default"]):
        said = deckctl(*command, code=1).stderr
        assert "older than this deckctl" in said and "carried out" not in said


def test_it_starts_without_loading_django_or_any_gate():
    script = "import sys, deck_client.ctl; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"django", "asyncio", "deck_client.gate"} & set(loaded)


@pytest.mark.parametrize(
    "command",
    [
        "status {}",
        "pause {}",
        "pause {} --wait",
        "resume {}",
        "limits {}",
        "windows add {} --start 2040-01-31T22:00 --for 1h --time-zone UTC",
    ],
)
def test_an_unknown_name_is_answered_with_the_near_match(deckctl, command):
    deck.add_jobs(queue="mail")
    arguments = [word.format("mail ") for word in command.split()]
    said = deckctl(*arguments, **({"code": 5} if "--wait" in command else {})).stdout
    assert "No job or worker has used the name mail␣. Did you mean mail?" in said


def test_an_odd_space_is_visible_in_the_list(deckctl):
    deck.add_jobs(queue="mail ")
    said = deckctl("status").stdout
    assert "\nmail␣  " in said and "  mail␣: " in said
