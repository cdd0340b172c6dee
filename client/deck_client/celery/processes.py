"""What the prefork pool's processes are doing, where Celery's own lists do not say."""

from time import monotonic
from typing import Any

from celery.worker.request import Request

# Several times as long as a process that is leaving takes to go.
LEAVING_SECONDS = 1.0


class Processes:
    """The other pools have none."""

    def __init__(self, pool: Any) -> None:
        self._pool = pool
        self._late_at: dict[int, float] = {}

    @property
    def _prefork(self) -> Any:
        """None for another pool, and once this one has stopped."""
        return self._pool._pool if self._pool.uses_semaphore else None

    def running(self) -> set[Request]:
        """For any thread. Celery forgets a task once it has signalled it, though it may go on."""
        if not (pool := self._prefork):
            return set()
        jobs = pool._cache.copy().values()
        callbacks = [job._accept_callback for job in jobs if job._accepted and not job.ready()]
        owners = (getattr(callback, "__self__", None) for callback in callbacks)
        return {owner for owner in owners if isinstance(owner, Request)}

    def note_late(self, pid: int) -> None:
        """Only the process knows whether it has passed `worker_max_memory_per_child`."""
        if self._prefork and self._pool.options.get("max_memory_per_child"):
            self._late_at[pid] = monotonic()

    def unready(self) -> int:
        """How many are leaving, or have yet to start.

        A task given to one would miss its start time, yet count as a task of the process that
        turned it down. A pool that replaces each process after one task would then start none.
        """
        if not (pool := self._prefork):
            return 0
        since = monotonic() - LEAVING_SECONDS
        self._late_at = {pid: at for pid, at in self._late_at.items() if at > since}
        ready = {each.pid for each in pool._fileno_to_inq.values() if not _spent(pool, each)}
        return max(0, int(self._pool.num_processes) - len(ready - self._late_at.keys()))

    def pass_over_spent(self) -> None:
        """The pool would choose a process that is leaving as readily as one that is free."""
        if pool := self._prefork:
            pool._busy_workers.update(
                pipe for pipe, process in pool._fileno_to_inq.items() if _spent(pool, process)
            )


def _spent(pool: Any, process: Any) -> bool:
    """Whether it has reached `worker_max_tasks_per_child`."""
    most, ended = pool._maxtasksperchild, pool._on_ready_counters.get(process.pid)
    return bool(most and ended and ended.value >= most)
