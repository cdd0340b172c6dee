import pytest

from queues.controls.pauses import pause
from queues.models import Trial
from tests.support.api import queue_path
from tests.support.breaker import TASK, cool_down, live, run
from tests.support.deck import operator, target


def test_the_breaker_is_one_object_in_the_limits(api):
    client = api()
    assert client.read(queue_path(tail="/limits"))["breaker"] is None
    for given, cool_down_seconds in [({}, 60), ({"cool_down_seconds": 5}, 5), ({}, 5)]:
        expected = {"failures": 10, "cool_down_seconds": cool_down_seconds}
        assert client.limit(breaker={"failures": 10, **given})["breaker"] == expected
    assert client.limit(max_workers=2)["breaker"] == expected
    assert client.read(queue_path())["limits"]["breaker"] == expected
    assert client.limit(breaker=None)["breaker"] is None


@pytest.mark.parametrize(
    "bad", [10, True, {}, {"failures": None}, {"failures": 1, "cool_down_seconds": 3601}]
)
def test_a_malformed_breaker_is_refused(api, bad):
    assert "breaker" in str(api().limit(breaker=bad, status=422)["errors"])


def test_deckctl_sets_the_breaker_and_shows_starts_and_ends_trials(deckctl, api):
    said = deckctl("limits", "default", "--breaker", "2", "--cool-down", "90s").stdout
    assert "1m 30s pause after 2 failures in a row" in said
    assert "needs --breaker" in deckctl("limits", "default", "--cool-down", "5s", code=2).stderr
    run("ff")
    deckctl("resume", "--task", TASK.task, "--key", "breaker")
    run("s")
    for arguments in ([], ["default"]):
        assert "is on trial: one job at a time, 1 of 3" in deckctl("status", *arguments).stdout
    [trial] = api("viewer").read("/api/trials")["trials"]
    assert (trial["task"], trial["successes"], trial["pause_seconds"]) == (TASK.task, 1, 180)
    assert "Ended the trial" in deckctl("end-trial", "--task", TASK.task).stdout
    assert "is not on trial" in deckctl("end-trial", "default").stdout

    for held, named in ((target(), ["default"]), (TASK, ["--task", TASK.task])):
        for option, trials in (("--trial", 1), ("--no-trial", 0)):
            pause(operator, held)
            deckctl("resume", *named, option)
            assert Trial.objects.count() == trials
    assert "off" in deckctl("limits", "default", "--breaker", "none").stdout


class Gate:
    def __init__(self, client, enforces=("max_workers", "breaker")):
        self.client, self.enforces, self.sequence = client, enforces, 0

    def report(self, *attempts, ago=0):
        self.sequence += 1
        return self.client.send_to(
            "/api/gates/report",
            worker_id="gate",
            engine="celery",
            sequence=self.sequence,
            enforces=self.enforces,
            queues={"default": {"stopped_for": [], "running": 0}},
            attempts=[
                {"queue": "default", "job": job, "began_seconds_ago": ago, "error_type": error}
                for job, error in attempts
            ],
        )


def test_a_gates_run_of_failures_pauses_its_queue_in_the_same_answer(api, breaker):
    gate = Gate(api("worker"))
    assert gate.report()["breakers"] == {"default": {"failures": 3, "on_trial": False}}
    gate.report(("a", "Down"), ("b", "Down"), ("c", None))
    for _ in range(2):  # As when the answer is lost.
        assert gate.report(("d", "Down"), ("e", "Down"))["holds"] == {"default": []}
    answer = gate.report(("f", "Down"))
    assert [hold["key"] for hold in answer["holds"]["default"]] == ["breaker"]
    assert answer["breakers"]["default"]["on_trial"]
    assert answer["limits"]["default"]["share"] is not None

    gate.report(("begun before it heard", "Down"))
    cool_down()
    gate.report(("likewise", "Down"), ago=59)
    for job in "ggh":
        assert gate.report((job, None))["breakers"]["default"]["on_trial"]
    assert gate.report(("i", None))["limits"] == {}
    assert not live()


def test_an_older_gate_gets_the_answer_that_it_knows(api, breaker):
    assert Gate(api("worker"), ()).report().keys() == {"version", "server_time_ms", "holds"}
