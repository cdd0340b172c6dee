import pytest

from queues.tasks import DeckBackend
from queues.tasks.compat import task_enqueued
from tests.support import tasks


def test_a_result_has_its_arguments_in_jsons_types_and_reads_back_the_same():
    sent = tasks.echo.enqueue((1, b"two"), key={"a": ()})
    assert (sent.args, sent.kwargs) == ([[1, "two"]], {"key": {"a": []}})
    assert tasks.echo.get_result(sent.id) == sent


def test_a_receiver_hears_of_a_saved_job_and_its_exception_reaches_the_caller():
    heard = []

    def receiver(sender, task_result, **kwargs):
        heard.append((sender, tasks.echo.get_result(task_result.id).args))
        raise LookupError

    task_enqueued.connect(receiver)
    try:
        with pytest.raises(LookupError):
            tasks.echo.enqueue(1)
    finally:
        task_enqueued.disconnect(receiver)
    assert heard == [(DeckBackend, [1])]
