"""Where a process's held requests wait: one task, one querying thread, one LISTEN connection."""

import asyncio
import contextvars
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from django.db import connection

from queues.api.longpoll.looks import Findings, look
from queues.api.longpoll.waiters import Poll, Topic, Wait
from queues.db.connections import use_own_connection
from queues.dispatch.wakeups import FIRST_LOOK, TICK, Listener

logger = logging.getLogger(__name__)

REST = 0.005  # Between looks, so that a storm of notifications cannot occupy the process.

Seat = asyncio.Future[bool]  # True when there is reason to run the view again.


class Room:
    """Belongs to one event loop. Only `close` may be called from outside it."""

    def __init__(self) -> None:
        self.closed = False
        self.loop = asyncio.get_running_loop()
        self._waits: dict[Seat, Wait] = {}
        self._seats: defaultdict[Topic, dict[Seat, None]] = defaultdict(dict)  # Oldest first.
        self._claiming: Counter[Topic] = Counter()
        # When to look at a topic ahead of the tick, and how long to leave it after that.
        self._early: dict[Topic, tuple[float, float]] = {}
        self._stirred = asyncio.Event()
        self._thread = ThreadPoolExecutor(1, "deck-held", use_own_connection)
        self._listener: Listener | None = None
        self._watching: asyncio.Task[None] | None = None
        self._failing = False

    @contextmanager
    def seat(self, wait: Wait) -> Iterator[Seat]:
        seat: Seat = self.loop.create_future()
        self._waits[seat] = wait
        for topic in wait.until.topics:
            # A notification may have come while the view ran. If others were waiting here it was
            # heard, and the looks that follow one are already planned.
            gap = TICK if topic in self._seats else FIRST_LOOK
            self._seats[topic][seat] = None
            self._stir(topic, FIRST_LOOK, gap)
        if self.closed:
            seat.set_result(False)
        else:
            self._start()
        try:
            yield seat
        finally:
            del self._waits[seat]
            for topic in wait.until.topics:
                del self._seats[topic][seat]
                if not self._seats[topic]:
                    del self._seats[topic]

    @contextmanager
    def woken(self, wait: Wait) -> Iterator[None]:
        """Keeps a job from waking a second poll while the first is on its way to it."""
        topics = wait.until.topics if isinstance(wait.until, Poll) else []
        self._claiming.update(topics)
        try:
            yield
        finally:
            self._claiming -= Counter(topics)
            for topic in topics:
                self._stir(topic)

    def close(self) -> None:
        """End every held request, and hold no more. Safe in any thread and in a signal handler."""
        self.closed = True
        with suppress(RuntimeError):  # The loop has ended already.
            self.loop.call_soon_threadsafe(self._empty)

    def _empty(self) -> None:
        for seat in self._waits:
            if not seat.done():
                seat.set_result(False)
        self._stirred.set()
        if self._listener:
            self._listener.stop()
            self._thread.submit(lambda: connection.close())

    def _start(self) -> None:
        if self._listener is None:
            self._listener = Listener(self._on_notification)
            self._listener.start()
        if self._watching is None:
            self._watching = self.loop.create_task(self._watch(), context=contextvars.Context())

    def _on_notification(self, namespace: str, queue: str | None) -> None:
        if self._waits and (queue is None or (namespace, queue) in self._seats):
            with suppress(RuntimeError):
                self.loop.call_soon_threadsafe(self._notice, namespace, queue)

    def _notice(self, namespace: str, queue: str | None) -> None:
        if queue is not None:
            self._stir((namespace, queue))
            return
        for topic in self._seats:
            if namespace in ("", topic[0]):
                self._stir(topic)

    def _stir(self, topic: Topic, delay: float = 0, gap: float = FIRST_LOOK) -> None:
        if topic in self._seats:
            at = self.loop.time() + delay
            planned, planned_gap = self._early.get(topic, (at, gap))
            self._early[topic] = (min(at, planned), min(gap, planned_gap))
            self._stirred.set()

    async def _watch(self) -> None:
        tick_at = self.loop.time() + TICK
        while self._waits and not self.closed:
            now = self.loop.time()
            due = {topic: gap for topic, (at, gap) in self._early.items() if at <= now}
            for topic, gap in due.items():
                del self._early[topic]
                if gap < TICK:  # Enqueues send few notifications, so look again, ever later.
                    self._stir(topic, gap, gap * 2)
            if now >= tick_at:
                tick_at = now + TICK
                await self._look(list(self._waits), thorough=True)
            elif due:
                seats = {seat: None for topic in due for seat in self._seats.get(topic, ())}
                await self._look(list(seats), thorough=False)
            else:
                self._stirred.clear()
                wake_at = min([tick_at, *(at for at, _ in self._early.values())])
                timer = self.loop.call_at(wake_at, self._stirred.set)
                await self._stirred.wait()
                timer.cancel()
        self._watching = None

    async def _look(self, seats: list[Seat], *, thorough: bool) -> None:
        if not (seats := [seat for seat in seats if not seat.done()]):
            return
        waits, claiming = [self._waits[seat] for seat in seats], dict(self._claiming)
        found = await self.loop.run_in_executor(
            self._thread, self._query, waits, claiming, thorough
        )
        for place in found.ready:
            if not seats[place].done():
                seats[place].set_result(True)
        for topic, seconds in found.changes_in.items():
            if seconds < TICK:
                self._stir(topic, seconds, gap=TICK)
        await asyncio.sleep(REST)

    def _query(self, waits: list[Wait], claiming: dict[Topic, int], thorough: bool) -> Findings:
        try:
            found = look(waits, claiming, thorough=thorough)
        except Exception as error:  # The requests wait on, and the next tick tries again.
            if not self._failing:
                logger.warning("held_requests_interrupted", extra={"fields": {"error": str(error)}})
            self._failing = True
            connection.close()
            return Findings()
        self._failing = False
        return found
