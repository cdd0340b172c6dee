"""Wakes a process's long polls, with one task, one querying thread and one LISTEN connection."""

import asyncio
import contextvars
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from django.db import connection

from queues.api.longpoll.readiness import Findings, check
from queues.api.longpoll.waits import Poll, Topic, Wait
from queues.db.connections import use_own_connection
from queues.dispatch.wakeups import FIRST_CHECK, TICK, Listener
from queues.logs import Events

log = Events(__name__)

BETWEEN_CHECKS = 0.005  # So that a flood of notifications cannot occupy the process.

Wakeup = asyncio.Future[bool]  # True when there is reason to run the view again.


class Waker:
    """Belongs to one event loop. Only `close` may be called from outside it."""

    def __init__(self) -> None:
        self.closed = False
        self.loop = asyncio.get_running_loop()
        self._waits: dict[Wakeup, Wait] = {}
        # Each topic's are oldest first.
        self._by_topic: defaultdict[Topic, dict[Wakeup, None]] = defaultdict(dict)
        self._claiming: Counter[Topic] = Counter()
        # When to check a topic ahead of the tick, and how long to leave it after that.
        self._early: dict[Topic, tuple[float, float]] = {}
        self._plan_changed = asyncio.Event()
        self._thread = ThreadPoolExecutor(1, "deck-long-polls", use_own_connection)
        self._listener: Listener | None = None
        self._checking: asyncio.Task[None] | None = None
        self._failing = False

    @contextmanager
    def waiting(self, wait: Wait) -> Iterator[Wakeup]:
        wakeup: Wakeup = self.loop.create_future()
        self._waits[wakeup] = wait
        for topic in wait.until.topics:
            # A notification may have come while the view ran. If others were waiting here it was
            # heard, and the checks that follow one are already planned.
            gap = TICK if topic in self._by_topic else FIRST_CHECK
            self._by_topic[topic][wakeup] = None
            self._plan_check(topic, FIRST_CHECK, gap)
        if self.closed:
            wakeup.set_result(False)
        else:
            self._start()
        try:
            yield wakeup
        finally:
            del self._waits[wakeup]
            for topic in wait.until.topics:
                del self._by_topic[topic][wakeup]
                if not self._by_topic[topic]:
                    del self._by_topic[topic]

    @contextmanager
    def claiming(self, wait: Wait) -> Iterator[None]:
        """Keeps a job from waking a second poll while the first is claiming it."""
        until = wait.until
        jobs = Counter(dict.fromkeys(until.topics, until.most) if isinstance(until, Poll) else {})
        self._claiming += jobs
        try:
            yield
        finally:
            self._claiming -= jobs
            for topic in jobs:
                self._plan_check(topic)

    async def undo(self, action: Callable[[], None]) -> None:
        """Take back what a view did for a client that has gone."""
        await self.loop.run_in_executor(self._thread, _try_undo, action)

    def close(self) -> None:
        """End every wait, and any later one at once. Safe in any thread and in a signal handler."""
        self.closed = True
        with suppress(RuntimeError):  # The loop has ended already.
            self.loop.call_soon_threadsafe(self._end_waits)

    def _end_waits(self) -> None:
        for wakeup in self._waits:
            if not wakeup.done():
                wakeup.set_result(False)
        self._plan_changed.set()
        if self._listener:
            self._listener.stop()
            self._thread.submit(lambda: connection.close())

    def _start(self) -> None:
        if self._listener is None:
            self._listener = Listener(self._on_notification)
            self._listener.start()
        if self._checking is None:
            self._checking = self.loop.create_task(
                self._keep_checking(), context=contextvars.Context()
            )

    def _on_notification(self, namespace: str, queue: str | None) -> None:
        if self._waits and (queue is None or (namespace, queue) in self._by_topic):
            with suppress(RuntimeError):
                self.loop.call_soon_threadsafe(self._notice, namespace, queue)

    def _notice(self, namespace: str, queue: str | None) -> None:
        if queue is not None:
            self._plan_check((namespace, queue))
            return
        for topic in self._by_topic:
            if namespace in ("", topic[0]):
                self._plan_check(topic)

    def _plan_check(self, topic: Topic, delay: float = 0, gap: float = FIRST_CHECK) -> None:
        if topic in self._by_topic:
            at = self.loop.time() + delay
            planned, planned_gap = self._early.get(topic, (at, gap))
            self._early[topic] = (min(at, planned), min(gap, planned_gap))
            self._plan_changed.set()

    async def _keep_checking(self) -> None:
        tick_at = self.loop.time() + TICK
        while self._waits and not self.closed:
            now = self.loop.time()
            due = {topic: gap for topic, (at, gap) in self._early.items() if at <= now}
            for topic, gap in due.items():
                del self._early[topic]
                if gap < TICK:  # Enqueues send few notifications, so check again, ever later.
                    self._plan_check(topic, gap, gap * 2)
            if now >= tick_at:
                tick_at = now + TICK
                await self._check(list(self._waits), thorough=True)
            elif due:
                wakeups = {
                    wakeup: None for topic in due for wakeup in self._by_topic.get(topic, ())
                }
                await self._check(list(wakeups), thorough=False)
            else:
                self._plan_changed.clear()
                wake_at = min([tick_at, *(at for at, _ in self._early.values())])
                timer = self.loop.call_at(wake_at, self._plan_changed.set)
                await self._plan_changed.wait()
                timer.cancel()
        self._checking = None

    async def _check(self, wakeups: list[Wakeup], *, thorough: bool) -> None:
        if not (wakeups := [wakeup for wakeup in wakeups if not wakeup.done()]):
            return
        waits, claiming = [self._waits[wakeup] for wakeup in wakeups], dict(self._claiming)
        found = await self.loop.run_in_executor(
            self._thread, self._query, waits, claiming, thorough
        )
        for place in found.ready:
            if not wakeups[place].done():
                wakeups[place].set_result(True)
        for topic, seconds in found.changes_in.items():
            if seconds < TICK:
                self._plan_check(topic, seconds, gap=TICK)
        await asyncio.sleep(BETWEEN_CHECKS)

    def _query(self, waits: list[Wait], claiming: dict[Topic, int], thorough: bool) -> Findings:
        try:
            found = check(waits, claiming, thorough=thorough)
        except Exception as error:  # The requests wait on, and the next tick tries again.
            if not self._failing:
                log.warning("long_polls_interrupted", error=str(error))
            self._failing = True
            connection.close()
            return Findings()
        self._failing = False
        return found


def _try_undo(action: Callable[[], None]) -> None:
    try:
        action()
    except Exception as error:  # The lease then lapses, as a silent worker's does.
        log.warning("lease_not_given_back", error=str(error))
    finally:
        connection.close()  # It may be long until the next use, or there may be none.
