"""What a report says of a queue's backlog."""

import pytest
from deck_client.gate import Status, statuses
from deck_client.gate.faults import Faults
from deck_client.gate.holds import Holds


class Engine:
    def __init__(self, backlog):
        self._backlog = backlog

    def queues(self):
        return ["q"]

    def status(self, queue):
        return Status(stopped=False, running=0)

    def backlog(self, queue):
        return self._backlog


@pytest.mark.parametrize(
    ("backlog", "seconds", "reported"),
    [(7, 2.5, (7, 2.5)), (0, 0, (0, 0)), (7, 15, (None, None)), (None, 1, (None, None))],
)
def test_a_known_backlog_is_reported_with_its_age(monkeypatch, backlog, seconds, reported):
    reader = statuses.Statuses(Engine(backlog), Faults())
    monkeypatch.setattr(statuses, "monotonic", lambda: 100)
    reader.measure_backlogs()
    monkeypatch.setattr(statuses, "monotonic", lambda: 100 + seconds)
    queue = reader.read(Holds(None, {}))["queues"]["q"]
    assert (queue["backlog"], queue.get("measured_seconds_ago")) == reported


def test_a_backlog_measured_while_the_report_is_read_has_no_negative_age(monkeypatch):
    reader = statuses.Statuses(Engine(7), Faults())
    monkeypatch.setattr(statuses, "monotonic", lambda: 101)
    reader.measure_backlogs()
    monkeypatch.setattr(statuses, "monotonic", lambda: 100)
    assert reader.read(Holds(None, {}))["queues"]["q"]["measured_seconds_ago"] == 0
