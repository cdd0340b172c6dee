"""Makes one of Django's connection objects borrow from the worker's pool."""

import math
import threading
from functools import partial
from typing import Any

from django.db.backends.signals import connection_created
from django.dispatch import receiver
from psycopg import IsolationLevel

from queues.tasks.stopping import current_run
from queues.tasks.worker.connections import fresh, pool
from queues.tasks.worker.connections.loan import Loan

# A task may point an alias at another database, as for a tenant.
WHERE = ("service", "host", "port", "dbname", "user", "options")


class _ThisThread(threading.local):
    has_connected = False  # Asking Django would slow the jobs that use no database.
    is_shared = False


this_thread = _ThisThread()


@receiver(connection_created)
def _note_connection(**kwargs: Any) -> None:
    this_thread.has_connected = True


class Borrower:
    """It replaces three methods of the object, whatever its backend.

    A subclass would miss the receivers of `connection_created` that name the backend's class.
    """

    def __init__(self, wrapper: Any) -> None:
        self.wrapper = wrapper
        options = dict(wrapper.settings_dict["OPTIONS"])
        self.pooled = options.pop("pool", None)
        self.rules = _rules(wrapper, self.pooled)
        if self.pooled:
            wrapper.settings_dict = {**wrapper.settings_dict, "OPTIONS": options}
        self.borrowed: tuple[pool.Pool, Loan] | None = None
        self._connect, wrapper.get_new_connection = wrapper.get_new_connection, self.borrow
        self._ensure, wrapper.ensure_connection = wrapper.ensure_connection, self.ensure_connection
        self._close, wrapper.close = wrapper.close, self.close
        wrapper.deck_borrower = self

    @staticmethod
    def of(wrapper: Any) -> "Borrower | None":
        return getattr(wrapper, "deck_borrower", None)

    def borrow(self, params: dict[str, Any]) -> Any:
        _note_connection()  # One that fails half way sends no signal.
        self._end_loan(reuse=False)
        run = current_run.get(None)
        if run is None or pool.in_a_fork:
            return self._connect(params)
        lender = pool.named((self.rules.alias, *map(params.get, WHERE)), self.rules)
        loan = lender.borrow(run, partial(self._open, params), shared=this_thread.is_shared)
        self.borrowed = lender, loan
        assert loan.connection
        self.wrapper.isolation_level = (
            loan.connection.isolation_level or IsolationLevel.READ_COMMITTED
        )
        return loan.connection

    def _open(self, params: dict[str, Any]) -> Any:
        connection = self._connect(params)
        fresh.note_opened(connection)
        return connection

    def ensure_connection(self) -> None:
        """Before each query. On an executor that jobs share, the last job's may still be here."""
        borrowed = self.borrowed
        if (
            borrowed
            and borrowed[1].run is not current_run.get(borrowed[1].run)
            and not self.wrapper.in_atomic_block
        ):
            self.give_back(reuse=True)
        self._ensure()

    def close(self) -> None:
        self.give_back(reuse=bool(self.pooled))

    def give_back(self, *, reuse: bool) -> None:
        wrapper = self.wrapper
        wrapper.validate_thread_sharing()
        if wrapper.in_atomic_block:
            self._end_loan(reuse=False)  # Django then marks the block as broken.
        elif self._end_loan(reuse=reuse):
            wrapper.connection = None
        self._close()

    def _end_loan(self, *, reuse: bool) -> bool:
        borrowed, self.borrowed = self.borrowed, None
        if borrowed is None or pool.in_a_fork:
            return False
        lender, loan = borrowed
        lender.take_back(loan, reuse=reuse)
        return True


def _rules(wrapper: Any, pooled: dict[str, Any] | bool | None) -> pool.Rules:
    alias, max_age = wrapper.alias, wrapper.settings_dict["CONN_MAX_AGE"]
    if not pooled and max_age == 0 and fresh.is_possible(wrapper):
        return pool.Rules(alias, lifetime=fresh.LIFETIME_SECONDS, reset=fresh.reset)
    if not pooled:
        return pool.Rules(alias, lifetime=math.inf if max_age is None else max_age)
    options = pooled if isinstance(pooled, dict) else {}
    return pool.Rules(  # With psycopg's defaults.
        alias,
        lifetime=options.get("max_lifetime", 3600),
        size=options.get("max_size") or options.get("min_size", 4),
        retry_for=options.get("timeout", 30),
        reset=options.get("reset"),
    )
