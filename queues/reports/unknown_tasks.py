"""The tasks whose jobs wait because no live worker knows them."""

from collections.abc import Sequence

from queues import names
from queues.db.queries import rows
from queues.dispatch.known_tasks import QueuedTask, who_knows
from queues.models import Engine
from queues.wording.parts import some_of

SET_ASIDE = """
    SELECT lane.queue, lane.engine, job.task
    FROM unnest(%s::text[], %s::text[]) lane (queue, engine),
        deck_first_aside(%s, lane.queue, lane.engine) job
    WHERE starts_with(job.aside_for, 'unknown/')
"""


def set_aside(namespace: str, lanes: Sequence[tuple[str, str]]) -> dict[QueuedTask, list[str]]:
    """The tasks that are set aside in these (queue, engine), and the workers that know each."""
    queues, engines = map(list, zip(*lanes, strict=True))
    tasks = map(QueuedTask._make, rows(SET_ASIDE, [queues, engines, namespace]))
    return {task: found.known_to for task, found in who_knows(namespace, tasks).items()}


def remedy(engine: str, tasks: Sequence[str]) -> str:
    """What to do about tasks that no worker knows."""
    if engine == Engine.HTTP:
        return f"Start an HTTP worker that registers {'it' if len(tasks) == 1 else 'them'}."
    modules = sorted({task.rpartition(".")[0] for task in tasks} - {""})
    if not modules:
        return "A Django task's name is its module and its function."
    options = some_of([f"--import {names.visible(module)}" for module in modules])
    return f"Deploy the code, or add {options} to a worker."
