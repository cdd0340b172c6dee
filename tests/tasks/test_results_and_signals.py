"""Results and signals take short cuts, and must still be the framework's own."""

import dataclasses
import logging

import pytest

from queues.tasks import DeckBackend, signals
from queues.tasks.compat import TaskResult, log_task_started, task_started
from tests.support import tasks

LOGGER = log_task_started.__globals__["logger"]


def test_a_result_is_what_the_frameworks_constructor_would_build():
    sent = tasks.echo.enqueue((1, b"two"), key={"a": ()})
    for result in sent, tasks.echo.get_result(sent.id):
        assert type(result) is TaskResult
        assert result == dataclasses.replace(result) == sent
        assert (result.args, result.kwargs) == ([[1, "two"]], {"key": {"a": []}})
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.status = "FAILED"


@pytest.fixture
def lines():
    found = []
    handler, level = logging.Handler(), LOGGER.level
    handler.emit = lambda record: found.append(record.getMessage())
    LOGGER.addHandler(handler), LOGGER.setLevel(logging.DEBUG)
    yield found
    LOGGER.removeHandler(handler), LOGGER.setLevel(level)


def test_the_frameworks_log_line_is_written_once_alone_or_beside_a_receiver(lines):
    result, heard = tasks.echo.enqueue(), []
    assert len(lines) == 1 and "enqueued" in lines.pop()

    def receiver(sender, task_result, **kwargs):
        heard.append((sender, task_result))

    signals.send(task_started, DeckBackend, result)
    task_started.connect(receiver)
    signals.send(task_started, DeckBackend, result)
    assert [result.id in line for line in lines] == [True, True]
    assert heard == [(DeckBackend, result)]

    task_started.disconnect(log_task_started)
    try:
        signals.send(task_started, DeckBackend, result)
    finally:
        task_started.disconnect(receiver), task_started.connect(log_task_started)
    assert (len(lines), len(heard)) == (2, 2)
