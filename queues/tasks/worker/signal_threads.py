"""Threads that send async tasks' signals, since a receiver may block or query."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from queue import SimpleQueue
from typing import Any

from django.db.backends.signals import connection_created

from queues.tasks.worker import connections

# How long the threads at work have to make the waiting calls before another joins them.
JOIN_AFTER_SECONDS = 0.002
# If they make this many in that time, they are busy and not blocked. More would only contend.
BUSY_CALLS = 10


class _ThisThread(threading.local):
    has_connected = False


class SignalThreads:
    """Waking a thread costs more than a small job, so one thread makes call after call.

    While any call waits, one more thread is always on its way. So a call that blocks delays the
    others only by `JOIN_AFTER_SECONDS`. Threads are kept for reuse, but no call inherits
    another's database connection.
    """

    def __init__(self) -> None:
        self.waiting: deque[tuple[Context, Callable[..., None], tuple[Any, ...]]] = deque()
        self.lock = threading.Lock()
        self.one_is_coming = False
        self.threads = self.idle = self.calls = 0
        self.woken: SimpleQueue[None] = SimpleQueue()
        self.this_thread = _ThisThread()
        connection_created.connect(self._note_connection)

    def call(self, function: Callable[..., None], *args: Any) -> None:
        """Soon, with a copy of the caller's context variables. What it raises is dropped."""
        self.waiting.append((copy_context(), function, args))
        if not self.one_is_coming:
            self._add_a_thread()

    def _add_a_thread(self) -> None:
        with self.lock:
            if self.one_is_coming:
                return
            self.one_is_coming = True
            if self.idle:
                self.idle -= 1
                self.woken.put(None)
                return
            self.threads += 1
        threading.Thread(target=self._serve, name="deck-signals", daemon=True).start()

    def _serve(self) -> None:
        while True:
            if self.threads - self.idle > 1:
                self._wait_until_needed()
            self.one_is_coming = False  # Before reading the calls, so that none is missed.
            with suppress(IndexError):
                while True:
                    self._make(*self.waiting.popleft())
            self._release()  # A connection that failed half-way has sent no signal.
            with self.lock:
                self.idle += 1
            self.woken.get()

    def _wait_until_needed(self) -> None:
        while True:
            before = self.calls
            time.sleep(JOIN_AFTER_SECONDS)
            if self.calls - before < BUSY_CALLS:
                return

    def _make(self, context: Context, function: Callable[..., None], args: tuple[Any, ...]) -> None:
        self.calls += 1
        if self.waiting and not self.one_is_coming:
            self._add_a_thread()
        try:  # noqa: SIM105  `suppress` is slow, and this runs twice for every job.
            context.run(function, *args)
        except BaseException:
            pass
        if self.this_thread.has_connected:
            self._release()

    def _note_connection(self, **kwargs: Any) -> None:
        self.this_thread.has_connected = True

    def _release(self) -> None:
        self.this_thread.has_connected = False
        connections.release(close_all=True)
