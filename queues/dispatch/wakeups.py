"""When is a claim worth trying? Notifications only say to look sooner than the next tick."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, NotRequired, TypedDict

import psycopg
from django.db import connections

from queues.db.queries import rows, to_json
from queues.db.targets import Target
from queues.logs import Events
from queues.models import Engine

log = Events(__name__)

# Enqueues send few notifications, so after one, check again at FIRST_CHECK and then twice as late
# each time, up to the tick.
FIRST_CHECK = 0.02
TICK = 1.0


class Want(TypedDict):
    namespace: str
    queue: str
    engine: str
    most: int
    worker: NotRequired[str | None]  # Only the tasks that it has registered count.
    tasks: NotRequired[Sequence[str] | None]  # With no worker, only these do.
    alone: NotRequired[bool | None]  # As in `Claimer`.
    despite_limits: NotRequired[bool]  # Jobs that only a limit delays count too.


class Readiness(NamedTuple):
    jobs: int  # How many a claim would get, up to `most`.
    changes_in: float | None  # Seconds until a deadline, schedule or rate limit may change that.


def readiness(wants: Sequence[Want]) -> list[Readiness]:
    """One answer for each want, in one query."""
    return list(map(Readiness._make, rows("SELECT * FROM deck_ready(%s)", [to_json(wants)])))


def alone_ready(
    namespace: str, queues: Collection[str], worker: str | None = None, despite_limits: bool = False
) -> bool:
    """Whether a claim with `alone=True` would get a job from one of these queues now.

    With a `worker`, only the tasks that it has registered count.
    """
    wants = [
        Want(
            namespace=namespace,
            queue=queue,
            engine=Engine.DJANGO,
            most=1,
            worker=worker,
            alone=True,
            despite_limits=despite_limits,
        )
        for (queue,) in rows("SELECT deck_queues_with_alone(%s)", [namespace])
        if queue in queues
    ]
    return bool(wants) and any(ready.jobs for ready in readiness(wants))


def wake(target: Target) -> None:
    rows("SELECT deck_wake(%s, %s)", [target.namespace, target.queue])


def wake_all() -> None:
    """Listeners see an empty namespace."""
    rows("SELECT deck_wake('', NULL)")


class Listener(threading.Thread):
    """One LISTEN connection. Calls `on_wake(namespace, queue)`; a None queue means any."""

    def __init__(self, on_wake: Callable[[str, str | None], None]) -> None:
        super().__init__(name="deck-listener", daemon=True)
        self.on_wake = on_wake
        self.stopping = threading.Event()

    def stop(self) -> None:
        self.stopping.set()

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._listen()
            except psycopg.Error as error:
                log.debug("listener_lost", error=str(error))
                self.stopping.wait(TICK)

    def _listen(self) -> None:
        params = connections["default"].get_connection_params()
        with psycopg.connect(**params, autocommit=True) as connection:
            connection.execute("LISTEN deck")
            while not self.stopping.is_set():
                for notification in connection.notifies(timeout=TICK):
                    namespace, _, queue = notification.payload.partition("/")
                    self.on_wake(namespace, queue or None)
