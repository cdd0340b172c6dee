from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from queues import names
from queues.db.queries import rows
from queues.models import Queue


@dataclass(frozen=True)
class Target:
    """One queue, or with `queue=None` a whole namespace. Building one validates the names."""

    namespace: str
    queue: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "namespace", names.namespace(self.namespace))
        if self.queue is not None:
            names.queue(self.queue)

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
    Queue.objects.bulk_create(
        [Queue(namespace=namespace, name=name) for name in sorted(queues)], ignore_conflicts=True
    )
