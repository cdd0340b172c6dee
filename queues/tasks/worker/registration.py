"""What the database knows of one child: a row in each namespace that it serves."""

import socket
import time
from collections.abc import Sequence
from contextlib import suppress

from django.db import Error

from queues.access import local_principal
from queues.audit.namespaces import add_if_missing
from queues.db.transactions import short_transaction
from queues.dispatch import workers
from queues.errors import Busy
from queues.models import Engine
from queues.recurring import advancing
from queues.tasks.discovery import Served
from queues.tasks.known import KnownTasks
from queues.tasks.stopping import shutting_down
from queues.tasks.worker import schedules
from queues.tasks.worker.logs import log
from queues.tasks.worker.options import Options

TOUCH_SECONDS = 4
SILENT_AFTER_SECONDS = 15


class Registration:
    def __init__(self, name: str, served: Sequence[Served], options: Options) -> None:
        self.name, self.served, self.options = name, served, options
        self.known = KnownTasks()
        self.tasks = self.known.paths()
        self.retiring = False
        self.announced = (False, False)
        self.touched_at = time.monotonic()

    def register(self) -> None:
        for one in self.served:
            self._register(one)
        advancing.advance_all()  # With --until-empty, it may be gone before its first sweep.

    def register_new_tasks(self) -> bool:
        """Whether there were any."""
        if (tasks := self.known.paths()) is self.tasks:
            return False
        for one in self.served:
            workers.register_tasks(one.namespace, self.name, tasks)
        self.tasks = tasks
        return True

    def keep_up(self) -> None:
        """Say that it is alive, and at once that it is shutting down or retiring."""
        state = (shutting_down(), self.retiring)
        if state == self.announced and time.monotonic() - self.touched_at < TOUCH_SECONDS:
            return
        touch = workers.announce_shutdown if shutting_down() else workers.touch
        for one in self.served:
            if not touch(one.namespace, self.name) and not shutting_down():
                with suppress(Busy):  # It was forgotten or pruned while out of touch.
                    self._register(one)
            if self.retiring:
                workers.announce_retirement(one.namespace, self.name)
        self.announced, self.touched_at = state, time.monotonic()

    def deregister(self) -> None:
        with suppress(Error, Busy):  # It will merely be shown as silent.
            for one in self.served:
                workers.deregister(one.namespace, self.name)

    def log_start(self) -> None:
        for one in self.served:
            more = [f"and {len(one.queues) - 20} more"] if one.queues[20:] else []
            log.info(
                "worker_started",
                worker=self.name,
                namespace=one.namespace,
                queues=[*one.queues[:20], *more],
                tasks=len(self.tasks),
                concurrency=self.options.concurrency,
                alone=self.options.alone,
            )

    def _register(self, one: Served) -> None:
        with short_transaction():
            add_if_missing(local_principal(), one.namespace, "A worker started in it.")
        workers.register(
            one.namespace,
            self.name,
            Engine.DJANGO,
            one.queues,
            silent_after_seconds=SILENT_AFTER_SECONDS,
            host=socket.gethostname(),
            build=self.options.build,
            slots=self.options.concurrency,
            tasks=self.tasks,
            details=schedules.declare(one.namespace),
        )
