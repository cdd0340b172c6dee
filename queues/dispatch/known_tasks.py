"""Which live workers know a task. How jobs are set aside for it is in `sql/aside.sql`."""

from collections.abc import Iterable
from typing import NamedTuple

from queues.db.queries import rows, to_json

WHO_KNOWS = """
    SELECT queue, engine, task,
        array_agg(worker) FILTER (WHERE knows), min(worker) FILTER (WHERE NOT knows)
    FROM deck_who_knows(%s, %s) GROUP BY 1, 2, 3
"""


class QueuedTask(NamedTuple):
    queue: str
    engine: str
    task: str


class Knowledge(NamedTuple):
    known_to: list[str]  # Workers' names.
    unknown_to: str | None  # One of the others.


def who_knows(namespace: str, asked: Iterable[QueuedTask]) -> dict[QueuedTask, Knowledge]:
    """It leaves out the tasks whose queue has no live worker of their engine."""
    found = rows(WHO_KNOWS, [namespace, to_json([one._asdict() for one in asked])])
    return {QueuedTask(*key): Knowledge(knowing or [], other) for *key, knowing, other in found}
