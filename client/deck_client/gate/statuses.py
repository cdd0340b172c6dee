"""What a report says of each queue."""

import logging
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from deck_client.gate.confirmation import Confirmation
from deck_client.gate.engine import Engine, Status
from deck_client.gate.faults import Faults
from deck_client.gate.holds import Holds

log = logging.getLogger("deck_client.gate")

# A broker that has stopped answering must not leave its last figure standing.
BACKLOG_LIFETIME_SECONDS = 15.0
# Gives a queue's `scheduled` and `oldest_wait_seconds`, where known. May block or raise.
Figures = Callable[[str], dict[str, float]]


class Statuses:
    def __init__(self, engine: Engine, faults: Faults, figures: Figures | None = None) -> None:
        self._engine = engine
        self._faults = faults
        self._measure_figures = figures
        self._figures: dict[str, dict[str, float]] = {}
        self._statuses: dict[str, Status] = {}
        self._confirmations: dict[str, Confirmation] = {}
        self._backlogs: dict[str, tuple[int | None, float]] = {}

    @property
    def awaited(self) -> bool:
        return any(each.awaited for each in self._confirmations.values())

    @property
    def throttled(self) -> list[str]:
        """The queues on which the last `read` found that nothing starts without asking."""
        statuses = {} if self._faults.oldest else self._statuses
        return [queue for queue, status in statuses.items() if status.throttled]

    def read(self, holds: Holds) -> dict[str, Any]:
        """The report's `queues`, and `broken` if the gate is."""
        now = monotonic()
        with suppress(Exception), self._faults.noted("read its worker's status"):
            self._ask_engine()  # after the holds and the time: see Engine
        broken, queues = self._faults.oldest, {}
        self._confirmations = {
            queue: self._confirmations.get(queue) or Confirmation() for queue in self._statuses
        }
        for queue, status in self._statuses.items():
            confirmation, live = self._confirmations[queue], holds.live(queue, now)
            if live and not confirmation.live:
                log.info("Deck is holding the queue %r.", queue)
            elif confirmation.live and not live:
                log.info("Deck no longer holds the queue %r.", queue)
            backlog, measured_at = self._backlogs.get(queue, (None, now))
            fresh = now - measured_at < BACKLOG_LIFETIME_SECONDS
            age = max(0.0, now - measured_at)  # Another thread may have measured since `now`.
            confirmed = confirmation.update(live, None if broken else status, monotonic())
            queues[queue] = {
                "stopped_for": sorted(confirmed),
                "running": status.running,
                "backlog": backlog if fresh else None,
                **({"measured_seconds_ago": age} if fresh and backlog is not None else {}),
                **(self._figures.get(queue, {}) if fresh else {}),
                **({"partitions": status.partitions} if status.partitions else {}),
            }
        return {"queues": queues, **({"broken": broken} if broken else {})}

    def _ask_engine(self) -> None:
        """If the engine fails, its queues are still reported, so that they show as broken."""
        unread = Status(stopped=False, running=0)
        self._statuses = {
            queue: self._statuses.get(queue, unread) for queue in self._engine.queues()
        }
        for queue in self._statuses:
            self._statuses[queue] = self._engine.status(queue)

    def measure_backlogs(self) -> bool:
        """May block. Returns whether every backlog is known."""
        self._figures = {queue: self._figures_of(queue) for queue in self._engine.queues()}
        self._backlogs = {
            queue: (self._backlog(queue), monotonic()) for queue in self._engine.queues()
        }
        return all(backlog is not None for backlog, _ in self._backlogs.values())

    def _figures_of(self, queue: str) -> dict[str, float]:
        try:
            return self._measure_figures(queue) if self._measure_figures else {}
        except Exception:
            log.debug("What is scheduled in %r is unknown.", queue, exc_info=True)
            return {}

    def _backlog(self, queue: str) -> int | None:
        try:
            return self._engine.backlog(queue)
        except Exception:
            log.debug("The backlog of %r is unknown.", queue, exc_info=True)
            return None
