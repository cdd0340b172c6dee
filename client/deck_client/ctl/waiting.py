"""`pause --wait`. It succeeds only on one answer that shows the pause live and nothing running."""

import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

import click

from deck_client.ctl import wording
from deck_client.ctl.deck import Answer, Deck
from deck_client.errors import DeckError, Refused, Unreachable

EXIT_CODES = {"drained": 0, "timed_out": 3, "pause_ended": 4, "never_used": 5, "interrupted": 130}
FIRST_REST, LONGEST_REST = 0.05, 1.0
LONGEST_REQUEST = 10
MOST_QUEUES_NAMED = 10


def check_exceptions(deck: Deck, queues: Sequence[str], excepted: Sequence[str]) -> None:
    """Before the pause, so that a misspelt name leaves nothing to undo."""
    if queues and (strays := [name for name in excepted if name not in queues]):
        stray = wording.printable(strays[0])
        raise click.UsageError(f'--except names "{stray}", which is not one of the queues named.')
    if queues and set(queues) <= set(excepted):
        raise click.UsageError("--except leaves no queue to wait for.")
    for name in excepted:
        if typo := wording.unknown_name(deck.ask("GET", deck.path(name))):
            raise DeckError(f"Nothing was paused, because of --except. {typo[0]}")


def wait_until_drained(wait: "Wait", timeout: int) -> None:
    deck = wait.deck
    try:
        verdict = wait.run(timeout)
    except KeyboardInterrupt:
        verdict = "interrupted"
    except Refused as error:
        raise DeckError(f"{error} {wait.how_to_end()}") from None
    answer, lines = wait.answer(verdict), wait.explanation(verdict, timeout)
    if deck.as_json or verdict == "drained":
        deck.show(answer, lines)
    if verdict != "drained":
        click.echo("\n".join(map(wording.printable, lines)), err=True)
    raise SystemExit(EXIT_CODES[verdict])


class Wait(ABC):
    path: str  # Of the answer that shows both the pause and what runs.

    def __init__(self, deck: Deck, paused: Answer, key: str) -> None:
        self.deck, self.key, self.state = deck, key.strip().lower(), paused
        self.trouble = ""

    def run(self, timeout: int) -> str:
        deadline, rest, said = time.monotonic() + timeout, FIRST_REST, ""
        while (verdict := self._look()) is None:
            if (left := deadline - time.monotonic()) <= 0:
                return "timed_out"
            if (progress := self.trouble or self.progress()) != said:
                click.echo(wording.printable(f"Waiting: {progress}"), err=True)
            time.sleep(min(rest, left))
            rest, said = min(rest * 2, LONGEST_REST), progress
        return verdict

    def _look(self) -> str | None:
        try:
            self.state = self.deck.request("GET", self.path, timeout=LONGEST_REQUEST)
        except (Unreachable, Refused) as error:
            if not error.passing:
                raise
            self.trouble = str(error)  # Deck may be restarting, and the pause outlasts that.
            return None
        self.trouble = ""
        return self.judge()

    @abstractmethod
    def judge(self) -> str | None:
        """A key of `EXIT_CODES` for the latest `state`, or None to wait on."""

    @abstractmethod
    def progress(self) -> str: ...

    @abstractmethod
    def how_to_end(self) -> str: ...

    @abstractmethod
    def answer(self, verdict: str) -> Answer: ...

    @abstractmethod
    def explanation(self, verdict: str, timeout: int) -> list[str]: ...


class QueueWait(Wait):
    """For one queue, several, or a whole namespace."""

    def __init__(self, deck: Deck, paused: Answer, key: str, excepted: Sequence[str]) -> None:
        super().__init__(deck, paused, key)
        # Both by the queue's name, or by None for the whole namespace.
        self.paused = {one["task_queue"]: one for one in paused.get("task_queues", [paused])}
        self.latest = self.paused
        self.began = self._own_pauses()
        self.queues: list[str] = [name for name in self.paused if name is not None]
        self.excepted: dict[str, Answer] = {name: {} for name in excepted}
        self.undrained: list[Answer] = []
        self.unused: list[str] = []
        self.path = deck.path(self.queues[0]) if len(self.queues) == 1 else "/api/task-queues"

    def judge(self) -> str | None:
        listed = {one["name"]: one for one in self.state.get("task_queues", [self.state])}
        # A queue that has left the list has no pause of its own.
        found = {**listed, None: self.state}
        self.latest = {name: found.get(name, {"holds": []}) for name in self.paused}
        # Another hold is not enough, even one made later with the same key: it may be lifted or
        # run out in the middle of the caller's work.
        if None in self.began.values() or self._own_pauses() != self.began:
            return "pause_ended"
        self.excepted = {name: listed.get(name, {}) for name in self.excepted}
        awaited = [listed[name] for name in self.queues or listed if name not in self.excepted]
        self.undrained = [queue for queue in awaited if not queue["drained"]]
        self.unused = [name for name in self.queues if not listed[name]["known"]]
        if self.unused or not any(queue["known"] for queue in listed.values()):
            return "never_used"
        drained = not self.undrained if self.queues or self.excepted else self.state["drained"]
        return "drained" if drained else None

    def _own_pauses(self) -> dict[str | None, str | None]:
        """When each target's pause with this key began, which tells it from any other."""
        return {name: self._began(name, one["holds"]) for name, one in self.latest.items()}

    def _began(self, queue: str | None, holds: list[Answer]) -> str | None:
        began = {(hold["scope"], hold["key"]): hold["since"] for hold in holds}
        return began.get(("namespace" if queue is None else "queue", self.key))

    def progress(self) -> str:
        named = [f"{one['name']} ({one['summary']})" for one in self.undrained[:MOST_QUEUES_NAMED]]
        return ", ".join(named + self._others()) or self.state["progress"]

    def _others(self) -> list[str]:
        more = len(self.undrained) - MOST_QUEUES_NAMED
        return [f"and {more} more"] if more > 0 else []

    def how_to_end(self) -> str:
        target = ["--"] * any(name.startswith("-") for name in self.queues) + self.queues
        words = [*self.deck.options, "--key", self.key, *(target or ["--all"])]
        return f"The pause stays on. To end it: deckctl resume {shlex.join(words)}"

    def answer(self, verdict: str) -> Answer:
        # The rest of the pause's answer, such as "paused": true, may no longer be so.
        each = [
            {field: one[field] for field in ("task_queue", "outcome", "known", "unknown_name")}
            | {"holds": self.latest[name]["holds"]}
            for name, one in self.paused.items()
        ]
        return {
            "namespace": self.deck.settings.namespace,
            **(each[0] if len(each) == 1 else {"task_queues": each}),
            "server_time": self.state.get("server_time"),
            "drained": verdict == "drained",
            "not_waited_for": [
                {"task_queue": name, "drained": one.get("drained"), "progress": one.get("progress")}
                for name, one in self.excepted.items()
            ],
            "wait": verdict,
        }

    def explanation(self, verdict: str, timeout: int) -> list[str]:
        match verdict:
            case "drained" if len(self.queues) <= 1 and not self.excepted:
                return [self.state["progress"]]
            case "drained":
                where = "the other queues" if self.excepted else "these queues"
                return [f"Drained: nothing is running in {where}.", *self._not_waited_for()]
            case "pause_ended":
                return self._ended()
            case "never_used":
                name = self.deck.names(self.unused)
                typo = f"There has never been a job or a worker on {name}. Is the name a typo?"
                return [typo, self.how_to_end()]
            case "timed_out":
                name = self.deck.names(self.queues)
                late = f"Timed out: {name} had not drained after {wording.duration(timeout)}."
                return [late, *self._unfinished(), *self._not_waited_for(), self.how_to_end()]
        return ["Interrupted.", self.how_to_end()]

    def _ended(self) -> list[str]:
        now = self._own_pauses()
        ended = [name for name in self.queues if not now[name] or now[name] != self.began[name]]
        name = self.deck.names(ended)
        said = f"The pause on {name} ended meanwhile: it ran out, or someone resumed it."
        if len(self.queues) <= 1:
            return [said, *wording.holds(self.state, "Still held:")]
        if not (rest := [name for name in self.queues if name not in ended]):
            return [said]
        self.queues = rest
        return [said, f"That leaves {self.deck.names(rest)}. {self.how_to_end()}"]

    def _not_waited_for(self) -> list[str]:
        return [
            f"Did not wait for {name}. {one.get('progress') or ''}".strip()
            for name, one in self.excepted.items()
        ]

    def _unfinished(self) -> list[str]:
        if self.trouble:
            return [self.trouble]
        lines = []
        for queue in self.undrained[:MOST_QUEUES_NAMED]:
            lines.append(f"{queue['name']}: {queue['progress']}")
            with suppress(DeckError):  # The exit code must still say that it timed out.
                if "current_leases" not in queue:
                    path = self.deck.path(queue["name"])
                    queue = self.deck.request("GET", path, timeout=LONGEST_REQUEST)
                lines += wording.running(queue)
        return lines + self._others()
