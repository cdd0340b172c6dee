"""`deckctl namespaces`, `queues`, `workers`, `builds` and `activity`."""

import json

import pytest

from queues.controls import pauses
from queues.dispatch import gates
from queues.models import AuditEntry, BuildDrain, Engine, Namespace, Queue
from tests.support import deck
from tests.support.repairs import failed

pytestmark = pytest.mark.slow


def test_an_admin_adds_edits_and_removes_a_namespace(deckctl, make_token, answering):
    admin = {"DECK_TOKEN": make_token("admin")}
    assert "admin role" in deckctl("namespaces", "add", "eu", code=1).stderr
    deckctl("namespaces", "add", " EU", "--description", "Europe\x1b[2J", **admin)
    assert "already exists" in deckctl("namespaces", "add", "eu", code=1, **admin).stderr
    retain = ("namespaces", "edit", "eu", "--retention-days")
    deckctl(*retain, "30", **admin)
    assert "from 30d to 3d, which deletes" in deckctl(*retain, "3", code=2, **admin).stderr
    deckctl(*retain, "3", "--yes", **admin)
    listed = deckctl("namespaces", "list", DECK_TOKEN=make_token("viewer", ["eu"])).stdout
    assert listed.splitlines()[-1].split() == ["eu", "3d", r"Europe\x1b[2J"]
    assert "default" not in listed
    assert "Add --yes" in deckctl("namespaces", "remove", "eu", code=2, **admin).stderr
    deckctl("namespaces", "remove", "", "--yes", code=2, **admin)
    failed(2, namespace="eu")
    answering("default")
    deckctl(*retain, "1", code=6, **admin)
    assert Namespace.objects.get(name="eu").retention_days == 3
    answering("default")
    said = deckctl("namespaces", "remove", "eu", code=6, **admin).stderr
    assert "finished jobs 2 of them failed 2" in " ".join(said.split())
    deckctl("namespaces", "remove", "eu", "--yes", **admin)
    assert not Namespace.objects.filter(name="eu").exists()


def test_only_an_unused_queue_is_removed(deckctl):
    deck.add_jobs()
    deckctl("limits", "a/b", "--max-workers", "2")
    assert "1 unfinished job" in deckctl("queues", "remove", "default", "-y", code=1).stderr
    deckctl("queues", "remove", "a/b", code=2)
    assert "Removed a/b." in deckctl("queues", "remove", "a/b", "-y", "--reason=old & idle").stdout
    assert not Queue.objects.filter(name="a/b").exists()
    assert AuditEntry.objects.latest("id").reason == "old & idle"


def test_forgetting_a_silent_worker_and_its_engine_lets_a_pause_drain(deckctl):
    report = {"stopped_for": [], "running": 2, "backlog": 0}
    gates.report("default", "rq/1", Engine.RQ, 1, {"reports": report})
    engine = ["workers", "forget", "--engine", "RQ", "--queue", "reports"]
    assert "still in touch" in deckctl("workers", "forget", "rq/1", code=1).stderr
    assert "still serves" in deckctl(*engine, code=1).stderr
    assert "No worker matches" in deckctl("workers", "list", "--match", "silent").stdout
    deck.backdate("deck_worker", 100, "last_seen_at")
    row = deckctl("workers", "list", "--match", "silent").stdout.splitlines()[-1].split()
    assert (row[:3], row[-1]) == (["rq/1", "rq", "silent"], "unknown")
    deckctl("workers", "forget", "rq/1", "--reason", "scaled down")
    assert AuditEntry.objects.get(action="forget_worker").reason == "scaled down"
    assert "rq on reports" in deckctl("workers", "list").stdout
    deckctl("workers", "forget", "rq/1", "--engine", "rq", code=2)
    assert "Forgot RQ on reports." in deckctl(*engine).stdout
    deckctl("pause", "reports", "--wait")


def test_builds_are_listed_drained_and_resumed(deckctl, api):
    api("worker").register("old", "mail", build_id="v1")
    assert deckctl("builds").stdout.split()[-5:] == ["mail", "v1", "active", "1", "0"]
    deckctl("builds", "drain", "mail", "", code=2)
    said = deckctl("builds", "drain", "mail", "v1", "--reason", "bad build").stdout
    assert "No new job on mail will go to build v1." in said
    assert AuditEntry.objects.get(action="drain_build").reason == "bad build"
    [build] = json.loads(deckctl("builds", "--queue", "mail", "--json").stdout)["builds"]
    assert build["rollout_status"] == "draining"
    deckctl("builds", "resume", "mail", "v1")
    assert not BuildDrain.objects.exists()


def test_activity_says_that_an_actor_in_the_wrong_case_does_not_match(deckctl):
    pauses.pause(deck.colleague, deck.target())
    assert "capitals included" in deckctl("activity", "--actor", "On-Call").stdout
    assert "capitals included" not in deckctl("activity", "--actor", "on-call").stdout
    assert "capitals included" not in deckctl("activity", "--queue", "other").stdout


def test_activity_is_filtered_and_read_page_after_page(deckctl, monkeypatch):
    monkeypatch.setattr("deck_client.ctl.listing.LARGEST_PAGE", 2)
    for name in "abcd":
        pauses.pause(deck.colleague, deck.target(name), reason=f"about {name}")
    lines = deckctl("activity", "--actor", "on-call", "--since", "1h", "--limit=3").stdout
    assert [line[-1] for line in lines.splitlines()[2:5]] == ["d", "c", "b"]
    assert "on-call paused d until resumed" in lines and "There are older changes" in lines
    assert len(json.loads(deckctl("activity", "--queue", "a", "--json").stdout)["events"]) == 1
