"""A child's main thread: it claims as many jobs as it has free slots, and hands them out."""

import gc
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple

from django.db import Error, connection

from queues import sweeper
from queues.db import schema
from queues.db.connections import use_own_connection
from queues.dispatch import wakeups
from queues.dispatch.claim import Claimer, Lease, claim
from queues.errors import SchemaOutdated
from queues.models import Engine
from queues.tasks import stopping
from queues.tasks.discovery import Served
from queues.tasks.worker import connections, recycling
from queues.tasks.worker.logs import log
from queues.tasks.worker.loop import LoopRunner
from queues.tasks.worker.options import Options
from queues.tasks.worker.registration import Registration
from queues.tasks.worker.reporter import RETRY_SECONDS, Reporter
from queues.tasks.worker.runs import Run, Source
from queues.tasks.worker.shared import Phase, Shared
from queues.tasks.worker.starts import Starts
from queues.tasks.worker.threads import ThreadRunner
from queues.tasks.worker.turns import Turns
from queues.tasks.worker.watcher import Watcher

CHECK_SECONDS = 1
# Claims of this size let the database work on one batch while Python runs another.
LARGEST_CLAIM = 500
# How soon to look again while claimed jobs have yet to begin.
NO_ROOM_SECONDS = 0.01
# A process for jobs that run alone ends after so long without one.
ALONE_IDLE_SECONDS = 30


class Request(NamedTuple):
    id: str
    source: Source
    slots: int
    sent_at: float


class Worker:
    def __init__(
        self, name: str, served: Sequence[Served], options: Options, shared: Shared
    ) -> None:
        self.name, self.served, self.options, self.shared = name, served, options, shared
        self.limits = recycling.Limits(options)
        slots = options.concurrency
        self.alone = options.alone or (None if slots == 1 else False)
        self.aliases = {one.namespace: one.alias for one in served}
        self.claimers = {
            # If its registration is pruned, it takes no task until it has registered again.
            one.namespace: Claimer(
                one.namespace, Engine.DJANGO, name, options.build, tasks=(), alone=self.alone
            )
            for one in served
        }
        self.registration = Registration(name, served, options)
        self.turns = Turns(served, slots, name, self.alone)
        self.free, self.unreported, self.requests = slots, 0, 0
        self.unanswered: Request | None = None
        self.checked_at, self.worked_at = 0.0, time.monotonic()
        self.leaving = ""  # Why it claims no more.
        self.last_phase = Phase.LEFT
        self.outdated: SchemaOutdated | None = None
        # Other threads leave calls here, so that only the main thread changes the state above.
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.reporter = Reporter(
            lambda runs: self.inbox.put(partial(self._ended, runs)),
            lambda runs: self.inbox.put(partial(self._reported, runs)),
            self.registration.keep_up,
        )
        self.starts = Starts(shared, slots, self.reporter.end)
        self.threads, self.loop = ThreadRunner(slots, self.starts), LoopRunner(self.starts)
        self.watcher = Watcher(
            shared, self.starts, self.loop, self.reporter, lambda: self.inbox.put(self._retire)
        )

    def stop(self) -> None:
        """Claim no more, and return from `run` once all is reported. Safe in a signal handler."""
        stopping.Process.shutting_down = True
        self.inbox.put(partial(self._leave, "it was asked to stop"))

    def run(self) -> None:
        """If the schema changes, it lets running jobs finish, then raises `SchemaOutdated`."""
        # Each job in flight is dozens of short-lived objects, which the default keeps rescanning.
        gc.freeze()
        gc.set_threshold(20_000)
        use_own_connection()
        connections.install()
        self.registration.register()
        wakeups.Listener(lambda *which: self.inbox.put(partial(self.turns.wake, *which))).start()
        self.reporter.start()
        self.watcher.start()
        sweeper.start()
        self.shared.phase = Phase.SERVING
        self.registration.log_start()

        self._serve()
        if self.registration.retiring:
            self.shared.phase = Phase.KILLED_ITSELF
            self.watcher.kill_process()
        sweeper.stop()
        self.registration.deregister()
        log.info("worker_stopped", worker=self.name, reason=self.leaving)
        if self.outdated:
            raise self.outdated
        self.shared.phase = self.last_phase

    def _serve(self) -> None:
        failing = False
        while not self.leaving or self.unanswered or self._has_jobs():
            try:
                wait, failing = self._step(), False
            except SchemaOutdated as error:
                log.error("schema_changed", worker=self.name, error=str(error))
                self.outdated, self.leaving = error, "the schema has changed"
                self.unanswered, wait = None, 0
            except Error as error:
                if not failing:
                    log.warning("claim_delayed", error=str(error))
                connection.close()
                wait, failing = RETRY_SECONDS, True
            with suppress(Empty):
                self.inbox.get(timeout=wait)()
                while True:
                    self.inbox.get_nowait()()

    def _has_jobs(self) -> bool:
        return bool(self.watcher.awaited() if self.registration.retiring else self.unreported)

    def _step(self) -> float:
        """Try one claim. Returns how long there is nothing to do but wait for news."""
        if not (self.reporter.is_alive() and self.watcher.is_alive()):
            raise RuntimeError("A thread that the worker needs has died.")
        if self.unanswered is None:
            if self.leaving or stopping.Process.shutting_down:
                return wakeups.TICK
            some_may_go_back, jobs = bool(self.starts.waiting), self.starts.jobs
            if reached := self.limits.reached(jobs):
                if some_may_go_back:  # A new child would be as late with them, for ever.
                    return NO_ROOM_SECONDS
                self._leave(f"it reached {reached}")
                return 0
            connection.ensure_connection()
            self._check()
            if (free := self.free - self.shared.slots_elsewhere) <= 0:
                return wakeups.TICK / (10 if self.free else 1)  # Nothing says when others end.
            if (room := self.starts.room()) <= 0 or self.loop.is_stalled():
                return NO_ROOM_SECONDS
            if (turn := self.turns.next(free)) is None:
                return 0 if self._found_nothing() else self.turns.seconds_to_next_look()
            self.requests += 1
            slots = min(turn[1], room, self.limits.most_jobs - jobs, LARGEST_CLAIM)
            self.unanswered = Request(f"{self.requests:012x}", turn[0], slots, time.monotonic())
        self._claim(self.unanswered)
        return 0

    def _claim(self, request: Request) -> None:
        """A claim may commit and its reply be lost, so the same request is sent until answered."""
        namespace, queue = request.source
        self.shared.claiming = True
        status, leases = claim(
            self.claimers[namespace], queue, 0 if self.leaving else request.slots, request.id
        )
        self.unanswered, self.shared.claiming = None, False
        self.turns.claimed(request.source, status, request.slots, len(leases))
        if leases:
            self._start(request, leases)

    def _start(self, request: Request, leases: list[Lease]) -> None:
        self.free -= len(leases)
        self.unreported += len(leases)
        runs = [Run(lease, request.source, self.name) for lease in leases]
        self.starts.expect(runs, request.sent_at)
        self.reporter.add_leased(runs)
        alias = self.aliases[request.source.namespace]
        on_loop: list[Run] = []
        on_threads: list[Run] = []
        for run in runs:
            try:
                is_async = run.find_task(alias)
            except Exception as cause:
                self.starts.fail(run, cause)
            else:
                (on_loop if is_async else on_threads).append(run)
        self.loop.start(on_loop)
        self.threads.start(on_threads)

    def _check(self) -> None:
        if self.registration.register_new_tasks():
            self.turns.wake()
        if time.monotonic() - self.checked_at >= CHECK_SECONDS:
            schema.require_unchanged()  # Every claim checks, but an idle worker makes none.
            self._look_for_alone_jobs()
            self.checked_at = time.monotonic()

    def _look_for_alone_jobs(self) -> None:
        self.shared.sees_alone_jobs = self.alone is False and any(
            wakeups.alone_ready(one.namespace, one.queues, self.name, self.options.until_empty)
            for one in self.served
        )

    def _found_nothing(self) -> bool:
        if self.unreported:
            return False
        if self.options.until_empty:
            self._look_for_alone_jobs()
            more_may_come = self.shared.sees_alone_jobs or self.shared.others_at_work
            found_nothing = not more_may_come and self.turns.none_due()
        else:
            idle_for = time.monotonic() - self.worked_at
            found_nothing = self.options.alone and idle_for > ALONE_IDLE_SECONDS
        if found_nothing:
            self.leaving, self.last_phase = "nothing is due", Phase.FOUND_NOTHING
        return found_nothing

    def _leave(self, reason: str) -> None:
        if not self.leaving:
            self.leaving = reason
            self.shared.phase, self.shared.sees_alone_jobs = Phase.LEAVING, False
            running = self.options.concurrency - self.free
            log.info("worker_stopping", worker=self.name, reason=reason, running=running)

    def _retire(self) -> None:
        """While too many are retiring, it goes on with the slots that it has left."""
        if self.shared.may_retire or self.leaving or not self.watcher.awaited():
            self.registration.retiring = True
            self._leave("a job ignored a stop, so this process will be killed")

    def _ended(self, runs: list[Run]) -> None:
        """Their slots are free now, so the next claim overlaps their report."""
        self.free += len(runs)
        self.turns.running.subtract(Counter(run.source for run in runs))

    def _reported(self, runs: list[Run]) -> None:
        self.unreported -= len(runs)
        self.worked_at = time.monotonic()
        self.starts.forget(runs)
        # A cap counts leases, so only now is there room under one.
        if self.turns.limited:
            for source in self.turns.limited.intersection(run.source for run in runs):
                self.turns.wake(*source)
