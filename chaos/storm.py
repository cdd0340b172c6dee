"""The run itself: load, controls and faults at once, then calm until every job has finished."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import click

from chaos import faults, handler, plan
from chaos.api import Api
from chaos.controls import NarrowOperator, Operator, new_token
from chaos.database import Database
from chaos.gated.scene import Scene
from chaos.load import HTTP_FEEDERS, Load
from chaos.processes import Fleet, is_running
from chaos.records import Evidence, Run
from chaos.waiting import PATIENCE_SECONDS, Stuck
from chaos.worker_checks import HUNG
from queues.access import Role
from queues.access.principals import local_principal
from queues.controls.limits import set_limits
from queues.db.targets import Target

TICK = 0.1
JOBS_PER_SECOND = 500
LARGEST_BACKLOG = 5000
SECONDS_PER_FAULT = 8
REPORT_SECONDS = 15
# The run is given up after this long.
LONGEST_SECONDS, LONGEST_SECONDS_PER_JOB = 400, 0.03

BACKLOG = "SELECT count(*) FROM deck_job"


class Storm:
    def __init__(self, database: Database, seed: int, jobs: int) -> None:
        self.database, self.evidence = database, Evidence()
        token = new_token("workers", Role.WORKER)
        self.fleet = Fleet(token)
        self.gates = Scene(database, self.evidence, seed, self.fleet.urls, token)
        self.processes = [*self.fleet.all, *self.gates.fleet.workers, self.gates.fleet.redis]
        self.load = Load(self.evidence.submitted, jobs, seed)
        self.operators = [
            Operator(name, seed, Api(self.fleet.urls, first), self.evidence.requests)
            for first, name in enumerate(("operator", "on-call"))
        ]
        self.operators.append(
            NarrowOperator("support", seed, Api(self.fleet.urls), self.evidence.requests)
        )
        self.lanes = faults.lanes(
            self.fleet, self.gates.fleet, database, self.load, seed, self.evidence.faults
        )
        self.all_released, self.stopping = threading.Event(), threading.Event()
        self.threads: list[Future[object]] = []
        self.began = self.reported = time.monotonic()
        self.backlog = 0

    def blow(self) -> None:
        for queue, attempts in plan.MAX_ATTEMPTS.items():
            set_limits(local_principal(), Target(plan.NAMESPACE, queue), {"max_attempts": attempts})
        producer = new_token("producer", Role.OPERATOR)
        self.gates.fleet.redis.start()
        for process in (*self.fleet.all, *self.gates.fleet.workers):
            self._start(process.start)
        self._until_threads_end()

        self._start(self._count_backlog)
        self._start(partial(self.load.feed_django, self.stopping))
        for first, feeder in enumerate(HTTP_FEEDERS):
            api = Api(self.fleet.urls, first)
            self._start(partial(self.load.feed_http, feeder, api, producer, self.stopping))
        self._start(partial(self.load.feed_shared, self.stopping))
        self._start(partial(self.load.feed_groups, self.stopping))
        self._start(partial(self.load.feed_tenants, self.stopping))
        self._start(partial(self.gates.load.feed, self.stopping))
        for operator in (*self.operators, *self.gates.operators):
            self._start(partial(operator.work, self.stopping))
        for lane in self.lanes:
            self._start(partial(lane.run, self._untried, self.all_released))
        while self.load.sent < 1:
            self._release_jobs()
            self._tick()
        self.all_released.set()
        self.stopping.set()
        self._until_threads_end()
        self.operators[0].lift_everything()
        self.operators[-1].lift_everything()
        self._start(self.gates.drain)
        self._drain()
        self._await_hung_processes()
        self._until_threads_end()
        self.gates.collect()
        self.evidence.harms += [harm for process in self.processes for harm in process.harms]
        self.evidence.seconds = time.monotonic() - self.began

    def close(self) -> None:
        self.all_released.set()
        self.stopping.set()
        self.gates.fleet.close()
        self.fleet.close()
        with self.lanes[-1].under_way:  # Or it could leave PostgreSQL frozen, or start it again.
            pass

    def _untried(self) -> int:
        return max(len(self.gates.unconfirmed), *(lane.untried for lane in self.lanes))

    def _release_jobs(self) -> None:
        """As fast as the workers keep up, but so that jobs are left for every kind of fault."""
        load = self.load
        step = JOBS_PER_SECOND * TICK / load.jobs
        if untried := self._untried():
            step = min(step, (1 - load.released) * TICK / (untried * SECONDS_PER_FAULT))
        if self.backlog + (load.released - load.sent) * load.jobs < LARGEST_BACKLOG:
            load.released = min(1, load.released + step)
        if load.released == 1:
            self.all_released.set()  # No more faults begin.

    def _drain(self) -> None:
        """Jobs that never finish are left for the checker to name."""
        moved = time.monotonic()
        while time.monotonic() - moved < PATIENCE_SECONDS:
            [(left,)] = self.database.rows(BACKLOG)
            if not left:
                return
            if left != self.backlog:
                self.backlog, moved = left, time.monotonic()
            self._tick()

    def _await_hung_processes(self) -> None:
        """A frozen process loses its leases before it is killed."""
        runs = map(Run._make, handler.read(plan.folder(), "runs"))
        alive = {run.pid: run.at for run in runs if run.event in HUNG}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while alive and time.monotonic() < deadline:
            self._tick()
            alive = {pid: at for pid, at in alive.items() if is_running(pid, at)}
        self.evidence.survivors = set(alive)

    def _until_threads_end(self) -> None:
        while not all(thread.done() for thread in self.threads):
            self._tick()
        self._tick()

    def _tick(self) -> None:
        time.sleep(TICK)
        for thread in self.threads:
            if thread.done():
                thread.result()
        for process in self.processes:
            if process.has_crashed():
                raise Stuck(f"{process.name} ended by itself:\n{process.output()[-2000:]}\n")
        moment = time.monotonic()
        if moment - self.began > LONGEST_SECONDS + LONGEST_SECONDS_PER_JOB * self.load.jobs:
            raise Stuck("The run took too long.")
        if moment - self.reported > REPORT_SECONDS:
            self.reported = moment
            click.echo(
                f"{moment - self.began:5.0f} s: {sum(self.load.accepted.values()):,} jobs sent, "
                f"{self.backlog:,} unfinished, {self.evidence.faults.total()} faults"
            )

    def _count_backlog(self) -> None:
        while not self.stopping.wait(0.5):
            [(self.backlog,)] = self.database.rows(BACKLOG)

    def _start(self, work: Callable[[], object]) -> None:
        """On a daemon thread, which an executor's are not: one may be waiting for a dead server."""
        future: Future[object] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        self.threads.append(future)
        threading.Thread(target=run, daemon=True).start()
