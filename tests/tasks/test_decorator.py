"""Deck's options under other backends, and settings that change after a task is built."""

from dataclasses import dataclass
from datetime import timedelta

import pytest

from queues.models import Job
from queues.tasks import enqueue_many, task
from queues.tasks.compat import BaseTaskBackend, InvalidTask, Task
from tests.support import tasks

BACKENDS = BaseTaskBackend.__module__.removesuffix(".base")
DECK = {"BACKEND": "queues.tasks.DeckBackend"}
MINUTE = timedelta(minutes=1)


@dataclass(frozen=True, kw_only=True)
class ColouredTask(Task):
    colour: str = "red"


class ColouredBackend(BaseTaskBackend):
    task_class = ColouredTask
    enqueue = None


def double(number):
    return 2 * number


@pytest.mark.parametrize(
    ("backend", "status"),
    [("immediate.ImmediateBackend", "SUCCESSFUL"), ("dummy.DummyBackend", "READY")],
)
def test_deadlines_are_accepted_checked_and_kept_under_a_test_backend(
    settings, monkeypatch, backend, status
):
    settings.TASKS = {"default": {"BACKEND": f"{BACKENDS}.{backend}"}, "deck": DECK}
    declared = task(start_to_close=MINUTE)(double)
    monkeypatch.setitem(globals(), "double", declared)  # Django 6.1 copies a task by its name.
    assert declared.enqueue(2).status == status
    declared.using(backend="deck").enqueue(2)
    assert Job.objects.get().options == {"start_to_close": 60}
    with pytest.raises(InvalidTask, match="start_to_close"):
        task(start_to_close=60)(declared.func)
    with pytest.raises(TypeError, match="start_to_finish"):
        task(start_to_finish=MINUTE)(declared.func)


def test_a_backend_with_its_own_options_gets_those_and_not_decks(settings):
    settings.TASKS = {"default": {"BACKEND": f"{__name__}.ColouredBackend"}}
    assert task(start_to_close=MINUTE, colour="blue")(double).colour == "blue"


def test_a_task_built_before_its_queue_left_the_settings_is_refused(settings):
    settings.TASKS = {"default": DECK | {"QUEUES": ["other"]}}
    with pytest.raises(InvalidTask, match="not valid"):
        tasks.echo.enqueue()
    with pytest.raises(InvalidTask, match="not valid"):
        enqueue_many([(tasks.echo, [], {})])
    assert not Job.objects.exists()
