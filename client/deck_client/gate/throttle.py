"""Keeps a worker within the shares and start times that Deck gives it."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection
from math import inf
from time import monotonic
from typing import Any, NamedTuple

from deck_client.gate.demand import Demand
from deck_client.gate.start_times import SHORTEST_USABLE_SECONDS, DeckClock, StartTimes

MAX_WORKERS = "max_workers"
RATE_LIMIT = "rate_limit"

# Counted from before the request, so a share lapses here first even if this clock is slow.
LAPSE_AFTER = 0.9


class _Known(NamedTuple):
    """What Deck knows of one queue here. Other workers may be waiting for it to change."""

    confirmed: int | None  # The version of the limits.
    wanted: int = 0
    share: int = 0
    taken: int = 0


class _Queue:
    def __init__(self) -> None:
        self.demand = Demand()
        self.version: int | None = None  # None with no limit.
        self.share: int | None = None  # None with no cap.
        self.lapses = inf
        self.spacing: float | None = None  # None with no rate limit.
        self.start_times = StartTimes()
        self.ask_for_starts_at = -inf
        self.report_at = inf
        self.known: _Known | None = None

    def ready_in(self, now: float) -> float | None:
        if self.share is not None and (self.demand.running >= self.share or now >= self.lapses):
            return None
        return 0.0 if self.spacing is None else self.start_times.due_in(now)

    def wanted(self, now: float, held: bool) -> tuple[int, int]:
        """The share, and the number of further start times."""
        if held:
            return 0, 0
        slots = self.demand.share(now)
        if self.spacing is None:
            return slots, 0
        usable = slots if self.share is None else min(slots, self.share)
        return slots, self.demand.starts(now, usable, self.spacing, self.start_times.count(now))

    def facts(self, wanted: int, throttled: bool) -> _Known:
        confirmed = self.version if throttled else None
        if self.share is None:
            return _Known(confirmed)
        return _Known(confirmed, wanted, self.share, max(self.share, self.demand.running))

    def adopt(self, given: dict[str, Any], sent: float, now: float, clock: DeckClock) -> None:
        clock.read(given["at_us"], sent, now)
        if given["version"] != self.version:
            self.start_times.discard()
        starts, share = given["starts"], given["share"]
        self.lapses = sent + given["lapse_seconds"] * LAPSE_AFTER
        self.spacing = starts["spacing_us"] / 1e6 if starts else None
        self.version, self.share = given["version"], share
        self.report_at = now + given["report_in_ms"] / 1000
        if starts:
            self.start_times.add(starts, clock)
            self.ask_for_starts_at = now + starts["ask_again_ms"] / 1000
        if share and (known := self.known):
            self.known = known._replace(
                share=max(known.share, share), taken=max(known.taken, share)
            )

    def lift(self) -> None:
        self.start_times.discard()
        self.version = self.share = self.spacing = self.known = None


class Throttle:
    """Any thread may call this. Nothing here blocks or makes a request.

    An engine calls `start` just before each task and `ended` after it, and says with `want` how
    many more it would start. The gate calls `has_news`, `ask` and `adopt`, from one thread.
    """

    def __init__(
        self,
        held: Callable[[str], bool] = lambda queue: False,
        wake: Callable[[], None] = lambda: None,
        clock: Callable[[], float] = monotonic,
    ) -> None:
        # Called on the gate's thread after each answer about a limit. Must not block.
        self.on_change: Callable[[], None] = lambda: None
        self._held = held
        self._wake = wake
        self._now = clock
        self._deck_clock = DeckClock()
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)
        self._limited: frozenset[str] = frozenset()
        self._lock = threading.Lock()

    def limited(self, queue: str) -> bool:
        """Whether a limit that this engine enforces applies to the queue."""
        return queue in self._limited

    @property
    def any_limited(self) -> bool:
        return bool(self._limited)

    def start(self, queue: str) -> bool:
        """Whether one task may start now. If so, it counts as running until `ended`."""
        if self._held(queue):
            return False
        with self._lock:
            state = self._queues[queue]
            demand = state.demand
            if state.version is not None:
                now = self._now()
                if state.ready_in(now) != 0:
                    self._refuse(state, now)
                    return False
                demand.note(now, started=1)
                demand.refused_at = -inf
                if state.spacing is not None:
                    state.start_times.use()
            demand.running += 1
            if demand.said:
                demand.said -= 1
            return True

    def start_by(self, queue: str) -> float:
        """When the task that `start` has just allowed must have begun, on the monotonic clock."""
        with self._lock:
            state = self._queues[queue]
            if state.spacing is None:
                return inf
            return max(state.start_times.used_closes, self._now() + SHORTEST_USABLE_SECONDS)

    def want_briefly(self, queue: str) -> None:
        """A demand of one that ends by itself, as after a refusal."""
        with self._lock:
            self._refuse(self._queues[queue], self._now())

    def _refuse(self, state: _Queue, now: float) -> None:
        if state.ready_in(now) is None and not state.demand.waiting(now):
            self._wake()
        state.demand.refused_at = now

    def ended(self, queue: str) -> None:
        """Once for each task that `start` allowed, even if it never began."""
        with self._lock:
            state = self._queues[queue]
            self._set_running(state, max(0, state.demand.running - 1))

    def count_running(self, queue: str, tasks: int) -> None:
        """Replace the count of running tasks, for an engine that starts some without asking."""
        with self._lock:
            self._set_running(self._queues[queue], tasks)

    def want(self, queue: str, tasks: int) -> None:
        """How many more tasks would start now with no limit. Each `start` lowers it by one."""
        with self._lock:
            state = self._queues[queue]
            if state.version is not None and tasks != state.demand.said:
                state.demand.note(self._now())
                if tasks > state.demand.said and state.ready_in(self._now()) is None:
                    self._wake()
            state.demand.said = tasks

    def ready_in(self, queue: str) -> float | None:
        """Seconds until `start` would succeed. None if time alone will not bring that about."""
        if self._held(queue):
            return None
        with self._lock:
            return self._queues[queue].ready_in(self._now())

    def _set_running(self, state: _Queue, tasks: int) -> None:
        running = state.demand.running
        if state.version is not None and tasks != running:
            state.demand.note(self._now(), ended=max(0, running - tasks))
            if state.share is not None and running > state.share:
                self._wake()  # Another worker is waiting for this.
        state.demand.running = tasks

    @property
    def busy(self) -> bool:
        """Whether time alone may soon bring news."""
        with self._lock:
            states = (self._queues[name] for name in self._limited)
            return any(each.share or each.demand.share(self._now()) for each in states)

    def has_news(self, throttled: Collection[str]) -> bool:
        """Whether a report should go now. `throttled` is as for `ask`."""
        with self._lock:
            now = self._now()
            for name in self._limited:
                state = self._queues[name]
                share, starts = state.wanted(now, self._held(name))
                if now >= state.report_at or state.facts(share, name in throttled) != state.known:
                    return True
                if starts and now >= state.ask_for_starts_at:
                    return True
            return False

    def ask(self, queues: dict[str, dict[str, Any]], throttled: Collection[str]) -> None:
        """Add `limits` to each limited queue of a report, and give up what is not needed.

        From here on, only an answer to this report may be adopted. `throttled` has the queues on
        which, since the last answer, the engine was seen to start nothing without asking.
        """
        with self._lock:
            now = self._now()
            for name in self._limited:
                state = self._queues[name]
                idle = name not in queues or self._held(name)
                share, starts = state.wanted(now, idle)
                if idle:
                    state.start_times.discard()
                if state.share is not None:
                    state.share = min(state.share, share) if now < state.lapses else 0
                state.known = state.facts(share, name in throttled)
                if name in queues:
                    # Deck counts `running` against the cap, so it must miss nothing just started.
                    queues[name]["running"] = max(queues[name]["running"], state.demand.running)
                    queues[name]["limits"] = {
                        "version": state.known.confirmed,
                        "share": state.share or 0,
                        "share_wanted": share,
                        "starts_wanted": starts,
                        "last_start_us": state.start_times.last_us(now),
                    }

    def adopt(self, limits: dict[str, Any], sent: float) -> None:
        """Take the `limits` of the answer to the last report, which left at `sent`."""
        with self._lock:
            now = self._now()
            concerned = self._limited | limits.keys()
            for name in concerned:
                if name in limits:
                    self._queues[name].adopt(limits[name], sent, now, self._deck_clock)
                else:
                    self._queues[name].lift()
            self._limited = frozenset(limits)
        if concerned:
            self._wake()  # To confirm it, or give up what it took away.
            self.on_change()
