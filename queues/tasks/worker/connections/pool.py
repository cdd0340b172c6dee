"""Lends connections to jobs, in turn, and opens no more than the server can spare.

psycopg's pool cannot do this: it has a fixed limit and a timeout, a wait in it cannot be ended,
and it closes one idle connection in ten minutes.
"""

import math
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakSet

import psycopg
from psycopg.pq import TransactionStatus

from queues.db.connections import has_unread
from queues.tasks.stopping import Stoppable
from queues.tasks.worker.connections import server
from queues.tasks.worker.connections.loan import Loan
from queues.tasks.worker.logs import log

Connection = psycopg.Connection[Any]

IDLE_SECONDS = 5
# How long an answer from the server is trusted: that it is there, and what it can spare.
TRUST_SECONDS = 1
# How soon a waiting job sees that it should stop.
LOOK_SECONDS = 0.25
# How long a refusal lowers the limit, and how long a job that has a connection waits out refusals.
REFUSAL_SECONDS = 30
MOST_OPENING = 10
LOG_EVERY_SECONDS = 60


@dataclass(frozen=True)
class Rules:
    alias: str
    lifetime: float  # Of a connection. With 0, each job opens its own.
    size: int = sys.maxsize
    retry_for: float = 0  # While the server cannot be reached.
    reset: Callable[[Connection], None] | None = None


class Idle(NamedTuple):
    connection: Connection
    expires: float
    since: float


class Waiter:
    def __init__(self, run: Stoppable, shared: bool) -> None:
        self.run, self.shared = run, shared
        # A task that knows of its stop is cleaning up, and may wait for a connection to do so.
        self.knew_of_stop = run.saw_stop
        self.interrupted = False
        self.woken = threading.Condition(_lock)


_lock = threading.RLock()  # For all that follows, and every pool. Never kept over a round trip.
_pools: dict[Hashable, "Pool"] = {}
# Weakly, because a thread that a task started may end without closing its connection.
_loans: dict[Stoppable, WeakSet[Loan]] = {}
# Jobs that each have one connection and want another would wait for each other for ever. So one
# of them at a time may exceed the limits, until it has given all of its connections back.
_exceeding: set[Stoppable] = set()
in_a_fork = False


class Pool:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.lent: WeakSet[Loan] = WeakSet()  # With those that are still connecting.
        self.idle: deque[Idle] = deque()  # The longest idle first.
        self.waiters: deque[Waiter] = deque()
        self.opening = 0
        self.limit = 1
        self.limit_when_refused = sys.maxsize
        self.asked_at = self.refused_at = self.logged_at = -math.inf

    def borrow(self, run: Stoppable, connect: Callable[[], Connection], *, shared: bool) -> Loan:
        """A live connection. Waits for as long as it takes, unless the run is told to stop."""
        waiter, failing_since = Waiter(run, shared), math.inf
        first = False
        while True:
            loan, idle = self._wait(waiter, first)
            first = True  # If it must try again, it has had its wait.
            try:
                if self._reuse(loan, idle) if idle else self._open(loan, connect):
                    return loan
            except BaseException as error:
                self.take_back(loan, reuse=False)
                failing_since = min(failing_since, time.monotonic())
                if time.monotonic() - failing_since >= self._patience(error, run):
                    raise
                time.sleep(LOOK_SECONDS)
            else:
                self.take_back(loan, reuse=False)

    def take_back(self, loan: Loan, *, reuse: bool) -> None:
        connection = loan.end()
        try:
            if connection and reuse and self._reset(connection, loan.expires):
                with _lock:
                    if loan in self.lent and self._size() <= self.limit:
                        self.idle.append(Idle(connection, loan.expires, time.monotonic()))
                        self._remove(loan)
                        connection = None
        finally:
            if connection:
                connection.close()
            with _lock:
                self._remove(loan)

    def _size(self) -> int:
        return len(self.lent) + len(self.idle)

    def _wait(self, waiter: Waiter, first: bool) -> tuple[Loan, Idle | None]:
        run = waiter.run
        with _lock:
            has_one = bool(_loans.get(run))
            if first or has_one or waiter.shared:
                self.waiters.appendleft(waiter)
            else:
                self.waiters.append(waiter)
            try:
                if first:
                    _raise_if_stopped(waiter)
                while not self._may_take(waiter, has_one):
                    if not waiter.woken.wait(LOOK_SECONDS):
                        self._log_wait()
                    _raise_if_stopped(waiter)
                self.lent.add(loan := Loan(run, waiter.shared))
                _loans.setdefault(run, WeakSet()).add(loan)
                if self.idle:
                    return loan, self.idle.pop()
                self.opening += 1
                return loan, None
            finally:
                self.waiters.remove(waiter)
                self._wake()

    def _may_take(self, waiter: Waiter, has_one: bool) -> bool:
        room = self.limit - self._size()
        if room <= 0 and not self.idle:
            # The jobs that have the connections may be waiting for one of these threads.
            if waiter.shared and not any(loan.shared for loan in self.lent):
                return True
            if has_one and _exceeding <= {waiter.run}:
                _exceeding.add(waiter.run)
                return True
        if self.waiters[0] is not waiter:
            return False
        if self.idle:
            return True
        if time.monotonic() - self.asked_at > TRUST_SECONDS:
            return not self.opening and self._size() < self._ceiling()  # One opens, and asks.
        # Other processes see the same room, so the less there is, the fewer open at once.
        return room > 0 and self.opening < max(1, min(room // 10, MOST_OPENING))

    def _ceiling(self) -> int:
        refused = time.monotonic() - self.refused_at < REFUSAL_SECONDS
        return min(self.rules.size, self.limit_when_refused if refused else sys.maxsize)

    def _open(self, loan: Loan, connect: Callable[[], Connection]) -> bool:
        try:
            loan.connection = connect()
            loan.expires = time.monotonic() + self.rules.lifetime
            self._ask(loan.connection)
            with _lock:
                fits = self._size() - self.opening < self.limit
                return fits or loan.shared or loan.run in _exceeding
        finally:
            with _lock:
                self.opening -= 1
                self._wake()

    def _reuse(self, loan: Loan, idle: Idle) -> bool:
        loan.connection, loan.expires = idle.connection, idle.expires
        moment = time.monotonic()
        if moment >= idle.expires:
            return False
        try:
            if moment - min(idle.since, self.asked_at) > TRUST_SECONDS or has_unread(
                idle.connection
            ):
                self._ask(idle.connection)
        except psycopg.Error:
            return False
        return True

    def _ask(self, connection: Connection) -> None:
        connection.autocommit = True  # Django sets it afterwards.
        most = server.most_for_jobs(connection, self._size() - max(0, self.opening - 1))
        with _lock:
            self.limit, self.asked_at = min(most, self._ceiling()), time.monotonic()

    def _patience(self, error: BaseException, run: Stoppable) -> float:
        """For how long a failure like this one is retried."""
        if not isinstance(error, psycopg.OperationalError):
            return 0
        if not server.is_full(error):
            return self.rules.retry_for
        with _lock:
            # The limit was not known, as with PgBouncer's. Leave some of it to others.
            self.asked_at = self.refused_at = time.monotonic()
            self.limit = self.limit_when_refused = max(1, (self._size() - self.opening) * 3 // 4)
            self._log_wait()
            return REFUSAL_SECONDS if _loans.get(run) else math.inf

    def _reset(self, connection: Connection, expires: float) -> bool:
        """Whether another job may have it."""
        if time.monotonic() < expires and _is_idle(connection):
            with suppress(Exception):
                if self.rules.reset:
                    self.rules.reset(connection)
                return _is_idle(connection)
        return False

    def _remove(self, loan: Loan) -> None:
        if loan in self.lent:
            self.lent.remove(loan)
            if others := _loans.get(loan.run):
                others.discard(loan)
            if not others:
                _loans.pop(loan.run, None)
                if loan.run in _exceeding:
                    _exceeding.clear()
                    for pool in _pools.values():
                        pool._wake()
            self._wake()

    def _wake(self) -> None:
        if self.waiters:
            self.waiters[0].woken.notify()

    def _log_wait(self) -> None:
        if self._size() >= self.limit - 1 and time.monotonic() - self.logged_at > LOG_EVERY_SECONDS:
            self.logged_at = time.monotonic()
            log.warning("jobs_wait_for_connections", database=self.rules.alias, limit=self.limit)


def _is_idle(connection: Connection) -> bool:
    return connection.pgconn.transaction_status == TransactionStatus.IDLE


def _raise_if_stopped(waiter: Waiter) -> None:
    run = waiter.run
    if waiter.interrupted or (run.stop and not waiter.knew_of_stop):
        run.saw_stop = bool(run.stop)
        raise psycopg.OperationalError("The job was stopped while it waited for a connection.")


def named(key: Hashable, rules: Rules) -> Pool:
    with _lock:
        return _pools.get(key) or _pools.setdefault(key, Pool(rules))


def interrupt(run: Stoppable) -> list[Loan]:
    """Ends the run's waits, and returns its loans."""
    with _lock:
        for pool in _pools.values():
            for waiter in pool.waiters:
                if waiter.run is run:
                    waiter.interrupted = True
                    waiter.woken.notify()
        return list(_loans.get(run, ()))


def forget(run: Stoppable) -> None:
    """What it left on threads of its own making is theirs to close, and no longer counts."""
    if run in _loans:
        with _lock:
            for loan in list(_loans.pop(run, ())):
                for pool in _pools.values():
                    pool._remove(loan)
            _exceeding.discard(run)


def keep_closing_idle() -> None:
    while True:
        time.sleep(1)
        with _lock:
            for pool in _pools.values():
                while pool.idle and time.monotonic() - pool.idle[0].since > IDLE_SECONDS:
                    pool.idle.popleft().connection.close()


def leave_to_parent() -> None:
    """A process that a task forks shares these sockets, and the lock may be taken for good."""
    global in_a_fork
    in_a_fork = True
