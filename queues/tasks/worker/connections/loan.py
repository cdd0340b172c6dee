"""One job's use of one connection."""

import threading
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from queues.tasks.stopping import Stoppable

CANCEL_SECONDS = 2


class Loan:
    def __init__(self, run: Stoppable, shared: bool) -> None:
        self.run = run
        self.shared = shared  # On a thread that other jobs are waiting to use.
        self.connection: psycopg.Connection[Any] | None = None
        self.expires = 0.0  # When the connection is too old for another job.
        self.lock = threading.Lock()

    def cancel(self) -> None:
        """Through the connection itself: behind PgBouncer, a remembered pid is someone else's."""
        if not self.lock.acquire(timeout=CANCEL_SECONDS):
            return
        with suppress(Exception):
            connection = self.connection
            if connection and connection.info.transaction_status == TransactionStatus.ACTIVE:
                self.expires = 0.0  # A cancel may arrive late, so no other job gets it.
                self.run.saw_stop = True  # Whatever it returns now, its work is not done.
                connection.cancel_safe(timeout=CANCEL_SECONDS)
        self.lock.release()

    def end(self) -> psycopg.Connection[Any] | None:
        """Waits for a cancel that is under way. None is sent afterwards."""
        with self.lock:
            connection, self.connection = self.connection, None
        return connection
