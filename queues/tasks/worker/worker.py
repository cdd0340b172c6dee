"""The worker's main thread: it claims as many jobs as it has free slots, and hands them out."""

import gc
import logging
import os
import secrets
import socket
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from django.db import Error, connection

from queues import sweeper
from queues.access import local_principal
from queues.audit.namespaces import add_if_missing
from queues.db import schema
from queues.db.connections import use_own_connection
from queues.db.transactions import short_transaction
from queues.dispatch import wakeups, workers
from queues.dispatch.claim import Claimer, Lease, claim
from queues.errors import Busy, SchemaOutdated
from queues.models import Engine
from queues.tasks.known import KnownTasks
from queues.tasks.worker import connections
from queues.tasks.worker.loop import LoopRunner
from queues.tasks.worker.reporter import RETRY_SECONDS, Reporter
from queues.tasks.worker.runs import Run
from queues.tasks.worker.threads import ThreadRunner
from queues.tasks.worker.turns import Turns

logger = logging.getLogger("queues.worker")

TOUCH_SECONDS = 5
SCHEMA_CHECK_SECONDS = 2
SILENT_AFTER_SECONDS = 15
# Claims of this size let the database work on one batch while Python runs another.
LARGEST_CLAIM = 500


class Worker:
    def __init__(
        self, alias: str, namespace: str, queues: Sequence[str], concurrency: int, build: str = ""
    ) -> None:
        self.host = socket.gethostname()
        self.name = f"{self.host[:200]}:{os.getpid()}:{secrets.token_hex(3)}"
        self.alias, self.queues, self.concurrency = alias, list(queues), concurrency
        # If its registration is pruned, it takes nothing until it has registered again.
        self.claimer = Claimer(namespace, Engine.DJANGO, self.name, build, tasks=())
        self.known = KnownTasks()
        self.registered_tasks = self.known.paths()
        self.turns = Turns(namespace, queues, concurrency, self.name)
        self.free = concurrency
        self.unreported = 0
        self.stopping = False
        self.requests = 0
        self.unanswered: tuple[str, int] | None = None
        self.touched_at = self.schema_checked_at = time.monotonic()
        self.outdated: SchemaOutdated | None = None
        # Other threads leave calls here, so that only the main thread changes the state above.
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.reporter = Reporter(
            lambda runs: self.inbox.put(partial(self._ended, runs)),
            lambda runs: self.inbox.put(partial(self._reported, runs)),
            self._stay_in_touch,
        )
        self.threads = ThreadRunner(concurrency, self.reporter.end)
        self.loop = LoopRunner(self.reporter.end)

    def stop(self) -> None:
        """Claim no more, and return from `run` once all is reported. Safe in a signal handler."""
        self.stopping = True
        self.inbox.put(partial(self._log, "worker_stopping"))

    def run(self) -> None:
        """If the schema changes, it lets running jobs finish, then raises `SchemaOutdated`."""
        # Each job in flight is dozens of short-lived objects, which the default keeps rescanning.
        gc.freeze()
        gc.set_threshold(20_000)
        use_own_connection()
        connections.install()
        self._register()
        wakeups.Listener(self._on_wake).start()
        self.reporter.start()
        sweeper.start()
        self._log("worker_started", queues=self.queues[:20], concurrency=self.concurrency)

        failing = False
        while not self.stopping or self.unanswered or self.unreported:
            try:
                wait, failing = self._claim(), False
            except SchemaOutdated as error:
                self._log("schema_changed", logging.ERROR, error=str(error))
                self.outdated, self.stopping, self.unanswered, wait = error, True, None, 0
            except Error as error:
                if not failing:
                    logger.warning("claim_delayed", extra={"fields": {"error": str(error)}})
                connection.close()
                wait, failing = RETRY_SECONDS, True
            self._read_inbox(wait)

        sweeper.stop()
        with suppress(Error, Busy):  # It will merely be shown as silent.
            workers.deregister(self.claimer.namespace, self.name)
        self._log("worker_stopped")
        if self.outdated:
            raise self.outdated

    def _claim(self) -> float:
        """Try one claim. Returns how long there is nothing to do but wait for news."""
        if not self.reporter.is_alive():
            raise RuntimeError("The thread that renews leases has died.")
        if self.unanswered is None:
            if self.stopping or not self.free:
                return wakeups.TICK
            connection.ensure_connection()
            # Every claim checks, but an idle worker makes none.
            if time.monotonic() - self.schema_checked_at >= SCHEMA_CHECK_SECONDS:
                schema.require_unchanged()
                self.schema_checked_at = time.monotonic()
            if (tasks := self.known.paths()) is not self.registered_tasks:
                workers.register_tasks(self.claimer.namespace, self.name, tasks)
                self.registered_tasks = tasks
                self.turns.wake(None)
            if (turn := self.turns.next(self.free)) is None:
                return self.turns.seconds_to_next_look()
            self.requests += 1
            self.unanswered = (turn[0], min(turn[1], LARGEST_CLAIM))
        # A claim may commit and its reply be lost, so the same request is sent until answered.
        queue, slots = self.unanswered
        status, leases = claim(
            self.claimer, queue, 0 if self.stopping else slots, f"{self.requests:012x}"
        )
        self.unanswered = None
        self.turns.claimed(queue, status, slots, len(leases))
        self._start(queue, leases)
        return 0

    def _start(self, queue: str, leases: list[Lease]) -> None:
        self.free -= len(leases)
        self.unreported += len(leases)
        runs = [Run(lease, queue, self.name) for lease in leases]
        self.reporter.add_leased(runs)
        on_loop: list[Run] = []
        on_threads: list[Run] = []
        for run in runs:
            try:
                is_async = run.find_task(self.alias)
            except Exception as cause:
                run.fail(cause)
                self.reporter.end(run)
            else:
                (on_loop if is_async else on_threads).append(run)
        self.loop.start(on_loop)
        self.threads.start(on_threads)

    def _read_inbox(self, wait: float) -> None:
        with suppress(Empty):
            self.inbox.get(timeout=wait)()
            while True:
                self.inbox.get_nowait()()

    def _ended(self, runs: list[Run]) -> None:
        """Their slots are free now, so the next claim overlaps their report."""
        self.free += len(runs)
        self.turns.running.subtract(Counter(run.queue for run in runs))

    def _reported(self, runs: list[Run]) -> None:
        self.unreported -= len(runs)
        # A cap counts leases, so only now is there room under one.
        if self.turns.limited:
            for queue in self.turns.limited.intersection(run.queue for run in runs):
                self.turns.wake(queue)

    def _on_wake(self, namespace: str, queue: str | None) -> None:
        if namespace == self.claimer.namespace:
            self.inbox.put(partial(self.turns.wake, queue))

    def _register(self) -> None:
        with short_transaction():
            add_if_missing(local_principal(), self.claimer.namespace, "A worker started in it.")
        workers.register(
            self.claimer.namespace,
            self.name,
            Engine.DJANGO,
            self.queues,
            silent_after_seconds=SILENT_AFTER_SECONDS,
            host=self.host,
            build=self.claimer.build,
            slots=self.concurrency,
            tasks=self.registered_tasks,
        )

    def _stay_in_touch(self) -> None:
        if time.monotonic() - self.touched_at >= TOUCH_SECONDS:
            self.touched_at = time.monotonic()
            if not workers.touch(self.claimer.namespace, self.name) and not self.stopping:
                with suppress(Busy):  # It was forgotten or pruned while out of touch.
                    self._register()

    def _log(self, event: str, level: int = logging.INFO, **fields: object) -> None:
        identity = {"worker": self.name, "namespace": self.claimer.namespace}
        logger.log(level, event, extra={"fields": identity | fields})
