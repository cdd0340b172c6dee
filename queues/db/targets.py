from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from queues import names
from queues.db.queries import rows, to_json
from queues.errors import Invalid

# Raw, because claims may be waiting, and the ORM takes a second over 10,000 rows.
ADD_ROWS = """
    INSERT INTO "Queues" (namespace, name, deactivation_reason)
    SELECT %s, name, '' FROM json_array_elements_text(%s) name ON CONFLICT DO NOTHING
"""


@dataclass(frozen=True)
class Target:
    """A queue, a task or a group, or with none of them a whole namespace.

    Building one validates the names.
    """

    namespace: str
    queue: str | None = None
    task: str | None = None
    group: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "namespace", names.namespace(self.namespace))
        if self.queue is not None:
            names.queue(self.queue)
        if self.task is not None:
            object.__setattr__(self, "task", names.task(self.task))
        if self.group is not None:
            object.__setattr__(self, "group", names.group(self.group))
        if [self.queue, self.task, self.group].count(None) < 2:
            raise Invalid("queue", "Name only one of a queue, a task and a group.")

    @property
    def is_narrow(self) -> bool:
        """A task or a group spans its namespace's queues, and so takes the namespace's lock."""
        return self.task is not None or self.group is not None

    @property
    def is_namespace(self) -> bool:
        return self.queue is None and not self.is_narrow

    @property
    def kind(self) -> Literal["namespace", "queue", "task", "group"]:
        if self.is_narrow:
            return "group" if self.task is None else "task"
        return "namespace" if self.queue is None else "queue"

    @property
    def name(self) -> str:
        return self.queue or self.task or self.group or self.namespace

    def lock(self) -> datetime:
        """Wait for claims in flight and block new ones until the commit; then read the clock."""
        moment: datetime = rows(
            "SELECT clock_timestamp() FROM deck_lock(%s, %s, true)", [self.namespace, self.queue]
        )[0][0]
        return moment


def namespace_exists(name: str) -> bool:
    if name == names.DEFAULT_NAMESPACE:  # It cannot be deleted.
        return True
    return bool(rows("SELECT 1 FROM deck_namespace WHERE name = %s", [name]))


def create_rows(namespace: str, queues: Iterable[str]) -> None:
    """Never call this from an enqueue: in callers' transactions it deadlocks and blocks pauses."""
    rows(ADD_ROWS, [namespace, to_json(sorted(queues))])
