"""Keeps one worker in step with Deck, from three background threads."""

import atexit
import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable, Collection
from time import monotonic, sleep
from typing import Any

from deck_client.connection import Connection, segment
from deck_client.errors import DeckError, Refused, SettingsError
from deck_client.gate.attempts import Attempts
from deck_client.gate.engine import Engine
from deck_client.gate.faults import Faults
from deck_client.gate.holds import Holds
from deck_client.gate.statuses import Figures, Statuses
from deck_client.gate.throttle import Throttle
from deck_client.gate.totals import Totals
from deck_client.settings import Settings, setting

log = logging.getLogger("deck_client.gate")

REPORT_SECONDS = 3.0  # Deck calls a gate silent after 15
REQUEST_SECONDS = 5.0
RETRY_SECONDS = 1.0
LAST_REPORTS_SECONDS_APART = 0.2
WATCH_SECONDS = 25
LONGEST_NAME = 200  # leaves room for the rest of an id, which Deck limits to 255
# How often the engine's status is read. Reading it, not being told, costs a message nothing.
AWAITED_TICK_SECONDS = 0.01
THROTTLED_TICK_SECONDS = 0.025
IDLE_TICK_SECONDS = 0.2


class Gate:
    def __init__(
        self,
        engine_name: str,
        engine: Engine,
        settings: Settings | None = None,
        *,
        name: str = "",
        enforces: Collection[str] = (),
        totals: Totals | None = None,
        figures: Figures | None = None,
    ) -> None:
        """`name` is what the engine calls this worker. It need not be unique.

        An engine that sees its jobs end adds them to `totals`.
        """
        self._connection = Connection(settings or _settings())
        self._run_when_unreachable = _run_when_unreachable()
        self.faults = Faults()
        self._statuses = Statuses(engine, self.faults, figures)
        self._totals = totals
        self._pid = os.getpid()
        host = socket.gethostname()
        self.worker_id = _worker_id(name.strip() or host)
        self._identity = {
            "worker_id": self.worker_id,
            "engine": engine_name,
            "enforces": list(enforces),
            "host": host,
            "build": setting("DECK_BUILD") or None,
        }
        self._holds = Holds(None, {})
        self._holds_lock = threading.Lock()
        self._changes = 0
        self._hold_unknown = True
        self._reported: object = None
        self._report_due = 0.0
        self._sequence = 0
        self._report_lock = threading.Lock()
        self._trouble: str | None = None
        self._wake = threading.Event()
        self._closed = threading.Event()
        self._answered = threading.Event()  # Clear while the watch waits for a report.
        self._answered.set()
        self.throttle = Throttle(self.held, self._wake.set)
        self._attempts = totals.attempts if totals else Attempts()
        self._attempts.wake = self._wake.set

    def held(self, queue: str) -> bool:
        """Whether nothing from the queue may start now. True until Deck knows of this worker."""
        if self._attempts.awaits_verdict(queue):  # First: Deck's pause comes before this ends.
            return True
        holds, now = self._holds, monotonic()
        first_start = holds.first_start.get(queue)
        if first_start is None:
            return self._hold_unknown
        return first_start <= now and bool(holds.live(queue, now))

    def start(self) -> None:
        """Register with Deck. A refusal that waiting cannot cure is raised."""
        try:
            self._report(self._statuses.read(self._holds))
        except DeckError as error:
            if isinstance(error, Refused) and error.status < 500 and error.status not in (408, 429):
                raise
            self._failed(error)
        atexit.register(self.close)
        for job in (
            ("report to Deck", self._report_if_due),
            ("watch for holds", self._watch),
            ("measure backlogs", self._measure),
        ):
            threading.Thread(target=self._repeat, args=job, name="deck-gate", daemon=True).start()

    def close(self) -> None:
        """Say goodbye. Call it only once nothing is running and nothing more can start."""
        if self._closed.is_set() or os.getpid() != self._pid:
            return
        atexit.unregister(self.close)
        self._closed.set()
        self._wake.set()
        # A report that arrived after the goodbye would register the worker again.
        with self._report_lock:
            self._report_last_totals()
            try:
                path = f"/api/gates/{segment(self.worker_id)}"
                self._connection.request("DELETE", path, timeout=REQUEST_SECONDS)
            except DeckError as error:
                log.warning("Deck will list %s as silent: %s", self.worker_id, error)

    def _report_last_totals(self) -> None:
        status = self._statuses.read(self._holds)  # first: an engine may count as it is read
        until = monotonic() + REQUEST_SECONDS
        try:
            while self._totals and (totals := self._totals.risen()) and monotonic() < until:
                self._sequence += 1
                body = {**self._identity, "sequence": self._sequence, **status, "totals": totals}
                self._ask("/api/gates/report", body, REQUEST_SECONDS, self._changes)
                if self._totals.any_risen:
                    sleep(LAST_REPORTS_SECONDS_APART)
        except DeckError as error:
            log.warning("Deck may not count the last jobs of %s: %s", self.worker_id, error)

    def _repeat(self, part: str, step: Callable[[], None]) -> None:
        while not self._closed.is_set():
            try:
                with self.faults.noted(part):
                    step()
            except BaseException as error:  # even SystemExit, which would end only this thread
                self.faults.note(part, error)
                self._closed.wait(RETRY_SECONDS)

    def _report_if_due(self) -> None:
        self._wake.clear()
        status = self._statuses.read(self._holds)
        news = _news(status)
        asked = not self._answered.is_set()
        pressing = not self._trouble and (
            asked or self._attempts.pressing or self.throttle.has_news(self._statuses.throttled)
        )
        if pressing or news != self._reported or monotonic() >= self._report_due:
            try:
                self._report(status)
                self._report_due = monotonic() + REPORT_SECONDS
                if asked:
                    self._answered.set()
            except DeckError as error:
                self._failed(error)
                self._report_due = monotonic() + RETRY_SECONDS
            self._reported = news
        tick = THROTTLED_TICK_SECONDS if self.throttle.busy else IDLE_TICK_SECONDS
        self._wake.wait(AWAITED_TICK_SECONDS if self._statuses.awaited else tick)

    def _report(self, status: dict[str, Any]) -> None:
        with self._report_lock:
            if self._closed.is_set():
                return
            self._sequence += 1
            self.throttle.ask(status["queues"], self._statuses.throttled)
            body = {**self._identity, "sequence": self._sequence, **status}
            if self._totals:
                body["totals"] = self._totals.due()
            if attempts := self._attempts.unsent():
                body["attempts"] = attempts
            # An answer that lost to the watch's may still be the only one to cover a new queue.
            while not self._ask("/api/gates/report", body, REQUEST_SECONDS, self._changes):
                if status["queues"].keys() <= self._holds.by_queue.keys():
                    break
        self._hold_unknown = True
        if self._trouble:
            self._trouble = None
            log.warning("Deck is answering again.")

    def _watch(self) -> None:
        with self._holds_lock:
            holds, changes = self._holds, self._changes
        if not holds.by_queue:
            self._closed.wait(IDLE_TICK_SECONDS)
            return
        body = {
            "queues": list(holds.by_queue),
            "version": holds.version,
            "worker_id": self.worker_id if self._identity["enforces"] else None,
            # Only an answer ends a fault, so a broken gate asks for an early one.
            "timeout_seconds": 1 if self.faults.oldest else WATCH_SECONDS,
        }
        try:
            self._ask("/api/gates/watch", body, WATCH_SECONDS + REQUEST_SECONDS, changes)
            self._answered.wait(RETRY_SECONDS)  # Until then, Deck would say the same again.
        except DeckError as error:
            # Not logged: reports fail too if Deck is down, and carry the holds if it is not.
            said = error.body.get("retry_after_seconds") if isinstance(error, Refused) else None
            self._closed.wait(said or RETRY_SECONDS)

    def _ask(self, path: str, body: dict[str, Any], timeout: float, changes: int) -> bool:
        """Adopt the holds in Deck's answer, unless they changed while it was on its way.

        Reports and watches overlap, and no timestamp orders their database snapshots. An answer
        is certainly newer than the last change only if it was asked for after that change.
        """
        sent = monotonic()
        answer = self._connection.request("POST", path, body, timeout=timeout)
        if "limits" in answer:  # Before the holds, which let a new queue start.
            self.throttle.adopt(answer["limits"], sent)
        if answer.get("report_now"):  # Its holds must not come before the limits.
            self._answered.clear()
            self._wake.set()
            return False
        if self._totals and not answer.get("totals_deferred"):
            self._totals.acknowledge(body.get("totals", []))
        with self._holds_lock:
            if changes != self._changes:
                return False
            old, self._holds = self._holds, self._holds.after(answer, monotonic())
            if (old.version, old.by_queue.keys()) != (answer["version"], answer["holds"].keys()):
                self._changes += 1
                self._wake.set()
        if "sequence" in body:  # After the holds, which take over from waiting for a verdict.
            self._attempts.adopt(answer.get("breakers", {}))
        return True

    def _failed(self, error: DeckError) -> None:
        self._hold_unknown = not self._run_when_unreachable
        if str(error) == self._trouble:
            return
        self._trouble = str(error)
        if self._holds.version is not None:
            plan = "Keeping the holds last heard of"
        elif self._run_when_unreachable:
            plan = "Running unchecked, as DECK_WHEN_UNREACHABLE=run asks,"
        else:
            plan = "Holding every queue (DECK_WHEN_UNREACHABLE=run would not)"
        log.warning("%s until Deck answers. %s", plan, error)

    def _measure(self) -> None:
        """On its own thread, so that a slow broker never delays a confirmation."""
        self._closed.wait(REPORT_SECONDS if self._statuses.measure_backlogs() else RETRY_SECONDS)


def _news(status: dict[str, Any]) -> object:
    """The parts of a report that someone may be waiting for."""
    return "broken" in status, {
        name: (
            queue["stopped_for"],
            bool(queue["stopped_for"]) and not queue["running"],
            queue.get("partitions"),
            queue["backlog"] is None,
        )
        for name, queue in status["queues"].items()
    }


def _worker_id(name: str) -> str:
    """Never reused: a worker must not answer for a namesake, or for its own last run."""
    # The goodbye has the id in its path, where even an escaped slash divides.
    usable = "".join(each if each.isprintable() and each != "/" else "_" for each in name)
    return f"{usable[:LONGEST_NAME]}:{os.getpid()}:{secrets.token_hex(3)}"


def _settings() -> Settings:
    try:
        return Settings.load()
    except SettingsError as error:
        hint = "In development, DECK_GATE=off runs a worker without Deck."
        raise SettingsError(f"{error} {hint}") from None


def _run_when_unreachable() -> bool:
    choice = setting("DECK_WHEN_UNREACHABLE").lower() or "hold"
    if choice not in ("hold", "run"):
        raise SettingsError(f"DECK_WHEN_UNREACHABLE must be hold or run, not {choice!r}.")
    return choice == "run"
