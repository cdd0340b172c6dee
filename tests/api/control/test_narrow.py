"""Tasks and groups in the API and the metrics."""

from urllib.parse import quote

import pytest

from queues.controls import namespaces
from queues.models import NarrowLimit, Pause
from tests.api.test_metrics import scrape
from tests.support import deck
from tests.support.visitor import report_gate

ODD = 'a/limits?b#c%2F "ü"/..'
both = pytest.mark.parametrize("kind", ["task", "group"])


def path(kind, name=ODD, tail="/activity-dispatch"):
    return f"/api/{kind}s/{quote(name, safe='').replace('.', '%2E')}{tail}"


@both
def test_a_pause_stops_only_its_jobs_and_is_followed_until_drained(api, kind):
    client = api()
    deck.add_jobs(2, **{kind: ODD})
    [other], running = deck.add_jobs(), deck.take()
    paused = client.send_to(f"{path(kind)}/pause", key="deploy", duration_seconds=60, reason="why")
    assert (paused["outcome"], paused["name"], paused["known"]) == ("paused", ODD, True)
    assert [(h["scope"], h["key"], h["reason"]) for h in paused["holds"]] == [
        (kind, "deploy", "why")
    ]
    assert (paused["waiting"], paused["running"], paused["drained"]) == (1, 1, False)
    assert [lease.id for lease in deck.take(5)] == [other]
    deck.succeed(*running)
    assert client.read(path(kind))["drained"]
    assert client.send_to(f"{path(kind)}/resume")["outcome"] == "not_paused"
    resumed = client.send_to(f"{path(kind)}/resume", key="deploy")
    assert (resumed["outcome"], resumed["holds"], resumed["drained"]) == ("resumed", [], False)
    assert deck.take()


@both
def test_no_queue_or_namespace_reads_as_paused(api, kind):
    client = api()
    deck.add_jobs(**{kind: ODD})
    report_gate("celery@1", "mail")
    assert "Celery is not covered" in client.send_to(f"{path(kind)}/pause")["caveat"]
    listing = client.read("/api/task-queues")
    whole = client.read("/api/namespaces/default/activity-dispatch")
    for one in listing, whole, *listing["task_queues"]:
        assert (one["holds"], one["drained"], one["progress"]) == ([], False, None)
    for one in whole, *listing["task_queues"]:
        assert (one["activity_dispatch"]["paused"], one["activity_dispatch"]["paused_at"]) == (
            False,
            None,
        )
    assert [one["summary"] for one in listing["tasks_and_groups"]] == ["Paused, drained"]

    deck.backdate("deck_job", 600, "ready_at")
    found = scrape(api("viewer"))
    assert found["deck_narrow_pause_active", kind, ODD, "default"] == 1
    assert found["deck_narrow_wait_seconds", "default", "default"] >= 600
    assert found["deck_namespace_pause_active", "default"] == 0
    for metric in (
        "consume_pause_active",
        "pause_age_seconds",
        "queue_drained",
        "oldest_wait_seconds",
    ):
        assert found[f"deck_{metric}", "default", "default"] == 0
    client.send_to(f"{path(kind)}/resume")
    assert not [key for key in scrape(api("viewer")) if key[0].startswith("deck_narrow")]


def test_limits_are_set_read_measured_and_cleared(api):
    client, limits = api(), path("task", tail="/limits")
    wanted = {"max_workers": 2, "rate_limit": 30, "rate_period_seconds": 60}
    assert client.call("PATCH", limits, wanted | {"colour": 1})["outcome"] == "changed"
    assert client.call("PATCH", limits, wanted)["outcome"] == "unchanged"
    assert api("viewer").read(limits)["limits"] == wanted
    found = scrape(api("viewer"))
    assert found["deck_narrow_max_workers", "task", ODD, "default"] == 2
    assert found["deck_narrow_rate_limit_per_second", "task", ODD, "default"] == 0.5
    client.call("PATCH", limits, {"max_workers": None, "rate_limit": None})
    assert not NarrowLimit.objects.exists()


def test_bad_input_changes_nothing(api):
    client = api()
    for body in (
        {"rate_limit": 1},
        {"max_attempts": "x"},
        {"max_workers": 0},
        {"max_workers": 2**40},
    ):
        refusal = client.call("PATCH", path("group", tail="/limits"), body, 422)
        assert refusal["errors"].keys() == body.keys()
    for name in " ", "x" * 256, "a\0b":
        client.send_to(f"{path('task', name)}/pause", 422)
    client.send_to(f"{path('task')}/pause?key=deploy", 422)
    assert not Pause.objects.exists() and not NarrowLimit.objects.exists()


def test_a_name_is_compared_only_with_its_own_namespaces(api):
    namespaces.create_namespace(deck.admin, "eu")
    deck.add_jobs(task="shop.tasks.bill", group="customer:7")
    deck.add_jobs(group="later", run_after="2999-01-01T00:00:00Z")
    client, stranger = api(), api("operator", ["eu"], "eu")
    assert client.read(path("group", "later"))["known"]
    for kind, typed, meant in (
        ("task", "bill", "shop.tasks.bill"),
        ("group", "Customer:7", "customer:7"),
    ):
        assert client.read(path(kind, typed))["unknown_name"]["near"] == [meant]
        assert stranger.read(path(kind, typed))["unknown_name"]["near"] == []
