"""Keeps each position filled, kills frozen children, and has dead children's jobs settled."""

import math
import os
import signal
import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from types import FrameType

from queues.conf import STOP_WITHIN_SECONDS
from queues.tasks.supervisor import reloading
from queues.tasks.supervisor.children import Child, Program
from queues.tasks.supervisor.deaths import CRASHED, Death
from queues.tasks.supervisor.leases import Leases
from queues.tasks.supervisor.positions import Position
from queues.tasks.worker.logs import log
from queues.tasks.worker.options import Options
from queues.tasks.worker.shared import Phase

TICK_SECONDS = 0.1
ALONE_PROCESSES = 2
FROZEN_AFTER_SECONDS = 1
STUCK_AFTER_SECONDS = 5
STUCK_AFTER_FAILED_STARTS = 3
# Once time is up: how long children have to cancel their SQL, and the database to answer.
KILL_AFTER_SECONDS, GIVE_UP_AFTER_SECONDS = 2, 8


class Supervisor:
    def __init__(self, program: Program, options: Options) -> None:
        self.program, self.options = program, options
        self.positions = [Position() for _ in range(options.processes)]
        self.positions += [Position(alone=True) for _ in range(ALONE_PROCESSES)]
        self.leases = Leases(options.namespaces)
        self.has_served = False
        self.changed: str | None = None
        self.stop_reason: str | None = None
        self.stopping = False
        self.time_is_up_at = math.inf
        self.status = 0
        self.checked_at = 0.0

    def run(self) -> int:
        """Returns the status to exit with."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        self.leases.start()
        with reloading.watching(self._on_change) if self.options.reload else nullcontext():
            while self._tick():
                time.sleep(TICK_SECONDS)
        self.leases.awaited = False
        log.info("supervisor_stopped", reason=self.stop_reason or "nothing is due")
        return self.status

    def _children(self) -> list[Child]:
        return [child for position in self.positions for child in position.children]

    def _tick(self) -> bool:
        """False once there is nothing left to do."""
        if not self.leases.is_alive():
            raise RuntimeError("The thread that settles jobs has died.")
        for position in self.positions:
            for child in list(position.children):
                ended = child.has_ended()  # First, so that what follows reads its last words.
                if child.phase == Phase.SCHEMA_CHANGED:
                    self._stop("the schema is not the one that it needs", status=1)
                elif child.phase != Phase.STARTING and not child.asked_to_stop:
                    self.has_served = True
                if ended:
                    self._remove(position, child)
        if time.monotonic() - self.checked_at >= 1:
            self.checked_at = time.monotonic()
            self._kill_frozen()
            self._show_life()
            self._reap_orphans()
        if self.stop_reason:
            return self._wind_down()
        self._reload()
        self._fill()
        done = all(position.found_nothing or position.alone for position in self.positions)
        return not done or bool(self._children() or self.leases.unsettled)

    def _fill(self) -> None:
        for position in self.positions:
            # While a dead child's jobs cannot be settled, a new child could do nothing either.
            if (
                position.needs_child()
                and position.last_dead not in self.leases.unsettled
                and self._is_wanted(position)
            ):
                self._start_child(position)
            position.share_slots()
        at_work = {child for position in self.positions for child in position.at_work()}
        for position in self.positions:
            if not position.alone and (child := position.serving()):
                child.shared.others_at_work = bool(at_work - {child} or self.leases.unsettled)

    def _start_child(self, position: Position) -> None:
        options = self.options
        if position.alone:
            options = replace(options, concurrency=1, alone=True)
        try:
            position.children.append(Child(self.program, options))
        except OSError as error:  # As when memory is short. To exit would kill the other children.
            log.error("worker_not_started", error=str(error))
            position.note_failed_start()
            self._stop_unless_served()

    def _stop_unless_served(self) -> None:
        if not (self.has_served or self.options.reload):
            self._stop("its first process could not start", status=1)

    def _is_wanted(self, position: Position) -> bool:
        if not position.alone:
            # One child shows that the tasks load, so that a mistake in them is printed once.
            return self.has_served or position is self.positions[0]
        started = [child for one in self.positions if one.alone for child in one.children]
        seen = any(child.shared.sees_alone_jobs for child in self._children())
        return seen and all(child.shared.busy or child.is_leaving for child in started)

    def _remove(self, position: Position, child: Child) -> None:
        position.remove(child)
        if not child.reported_all:
            child.kill()
            death = Death.of(child)
            if child.phase != Phase.STARTING or (self.has_served and not child.asked_to_stop):
                log_end = log.error if death.kind == CRASHED else log.warning
                log_end(death.kind, worker=child.name, cause=death.cause)
            self.leases.settle(death)
            position.last_dead = child.name
        if child.phase == Phase.STARTING and not child.asked_to_stop:
            if self.options.reload and child.process.returncode > 0:
                position.start_at = math.inf
                log.warning("waiting_for_a_change")
            self._stop_unless_served()
        child.close()

    def _kill_frozen(self) -> None:
        for child in self._children():
            frozen = child.frozen_for() >= FROZEN_AFTER_SECONDS
            if not (running := child.shared.running() if frozen else None):
                child.frozen_on = None
            elif not child.frozen_on or all(one.job != child.frozen_on[0] for one in running):
                child.frozen_on = None
                answer = partial(self._note_should_stop, child)
                self.leases.ask_which_should_stop(
                    child.name, running, answer, shutting_down=child.asked_to_stop
                )
            elif time.monotonic() - child.frozen_on[1] >= STOP_WITHIN_SECONDS:
                child.killed_frozen = True
                child.kill()

    def _note_should_stop(self, child: Child, jobs: list[int]) -> None:
        if jobs:
            child.frozen_on = (jobs[0], time.monotonic())

    def _show_life(self) -> None:
        stuck = any(child.stalled_for() > STUCK_AFTER_SECONDS for child in self._children()) or any(
            position.failed_starts >= STUCK_AFTER_FAILED_STARTS
            and position.last_dead not in self.leases.unsettled  # Else the database is away.
            for position in self.positions
            if not position.alone  # It may never be wanted again, and so never recover.
        )
        if self.options.liveness_file and not stuck:
            with suppress(OSError):  # The probe will fail, and running jobs go on until it acts.
                self.options.liveness_file.touch()

    def _reap_orphans(self) -> None:
        """As a container's first process, it inherits the subprocesses of dead children."""
        ours = {child.process.pid for child in self._children()}
        with suppress(ChildProcessError):
            while os.getpid() == 1:
                dead = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if dead is None or dead.si_pid in ours:
                    return
                os.waitpid(dead.si_pid, 0)

    def _on_change(self, path: str) -> None:
        self.changed = path

    def _reload(self) -> None:
        if path := self.changed:
            self.changed, self.has_served = None, False
            log.info("reloading", changed=path)
            for position in self.positions:
                position.start_at = position.failed_starts = 0
            for child in self._children():
                child.stop()

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and self.stop_reason == "SIGINT":
            signal.signal(signal.SIGINT, lambda *_: os._exit(130))
            self.time_is_up_at, self.status = time.monotonic(), 130
        self._stop(signal.Signals(number).name)

    def _stop(self, reason: str, status: int = 0) -> None:
        """Safe in a signal handler."""
        if self.stop_reason is None or reason == "SIGINT":
            self.stop_reason = reason
        self.status = self.status or status
        if self.options.grace is not None:
            self.time_is_up_at = min(self.time_is_up_at, time.monotonic() + self.options.grace)

    def _wind_down(self) -> bool:
        if not self.stopping and (children := self._children()):
            busy = sum(child.shared.busy for child in children)
            log.info("supervisor_stopping", reason=self.stop_reason, running=busy)
        self.stopping = True
        overtime = time.monotonic() - self.time_is_up_at
        for child in self._children():
            child.stop()
            child.shared.time_is_up = overtime >= 0
            if overtime >= KILL_AFTER_SECONDS:
                child.kill()
        if (owed := self.leases.owed()) and overtime >= GIVE_UP_AFTER_SECONDS:
            log.error("jobs_not_settled", workers=owed)
            self.status = self.status or 1
            return False
        return bool(self._children() or owed)
