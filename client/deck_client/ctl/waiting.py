"""`pause --wait`. It succeeds only on one answer that shows the pause live and nothing running."""

import shlex
import time
from contextlib import suppress

import click

from deck_client.ctl import wording
from deck_client.ctl.deck import Answer, Deck
from deck_client.errors import DeckError, Refused, Unreachable
from deck_client.settings import setting

EXIT_CODES = {"drained": 0, "timed_out": 3, "pause_ended": 4, "never_used": 5, "interrupted": 130}
FIRST_REST, LONGEST_REST = 0.05, 1.0
LONGEST_REQUEST = 10
MOST_QUEUES_NAMED = 10


def wait_until_drained(deck: Deck, paused: Answer, key: str, timeout: int) -> None:
    wait = _Wait(deck, paused, key)
    try:
        verdict = wait.run(timeout)
    except KeyboardInterrupt:
        verdict = "interrupted"
    except Refused as error:
        raise DeckError(f"{error} {wait.how_to_end()}") from None
    # The rest of the pause's answer, such as "paused": true, may no longer be so.
    answer = {
        **{
            name: paused[name]
            for name in ("namespace", "task_queue", "outcome", "known", "unknown_name")
        },
        **{name: wait.state[name] for name in ("holds", "server_time")},
        "drained": verdict == "drained",
        "wait": verdict,
    }
    lines = wait.explanation(verdict, timeout)
    if deck.as_json or verdict == "drained":
        deck.show(answer, lines)
    if verdict != "drained":
        click.echo("\n".join(map(wording.printable, lines)), err=True)
    raise SystemExit(EXIT_CODES[verdict])


class _Wait:
    def __init__(self, deck: Deck, paused: Answer, key: str) -> None:
        self.deck, self.key, self.state = deck, key, paused
        self.queue: str | None = paused["task_queue"]
        self.began = self._own_pause()
        self.undrained: list[Answer] = []
        self.trouble = ""

    def run(self, timeout: int) -> str:
        deadline, rest, said = time.monotonic() + timeout, FIRST_REST, ""
        while (verdict := self._look()) is None:
            if (left := deadline - time.monotonic()) <= 0:
                return "timed_out"
            if (progress := self.trouble or self._progress()) != said:
                click.echo(wording.printable(f"Waiting: {progress}"), err=True)
            time.sleep(min(rest, left))
            rest, said = min(rest * 2, LONGEST_REST), progress
        return verdict

    def _look(self) -> str | None:
        path = "/api/task-queues" if self.queue is None else self.deck.path(self.queue)
        try:
            self.state = self.deck.request("GET", path, timeout=LONGEST_REQUEST)
        except (Unreachable, Refused) as error:
            if isinstance(error, Refused) and error.status < 500 and error.status != 429:
                raise
            self.trouble = str(error)  # Deck may be restarting, and the pause outlasts that.
            return None
        self.trouble = ""
        queues = self.state.get("task_queues", [self.state])
        self.undrained = [queue for queue in queues if not queue["drained"]]
        # Another hold is not enough, even one made later with the same key: it may be lifted or
        # run out in the middle of the caller's work.
        if self.began is None or self._own_pause() != self.began:
            return "pause_ended"
        if not any(queue["known"] for queue in queues):
            return "never_used"
        return "drained" if self.state["drained"] else None

    def _own_pause(self) -> str | None:
        """When the target's pause with this key began, which tells it from any other."""
        began = {(hold["scope"], hold["key"]): hold["since"] for hold in self.state["holds"]}
        return began.get(("namespace" if self.queue is None else "queue", self.key))

    def _progress(self) -> str:
        named = [f"{one['name']} ({one['summary']})" for one in self.undrained[:MOST_QUEUES_NAMED]]
        return ", ".join(named + self._others()) or self.state["progress"]

    def _others(self) -> list[str]:
        more = len(self.undrained) - MOST_QUEUES_NAMED
        return [f"and {more} more"] if more > 0 else []

    def how_to_end(self) -> str:
        target = (
            ["--all"] if self.queue is None else ["--"] * self.queue.startswith("-") + [self.queue]
        )
        options = ["--namespace", self.deck.settings.namespace, "--key", self.key]
        if self.deck.settings.url != setting("DECK_URL").rstrip("/"):
            options = ["--url", self.deck.settings.url, *options]
        return f"The pause stays on. To end it: deckctl resume {shlex.join(options + target)}"

    def explanation(self, verdict: str, timeout: int) -> list[str]:
        name = self.deck.name(self.queue)
        match verdict:
            case "drained":
                return [self.state["progress"]]
            case "pause_ended":
                ended = f"The pause on {name} ended meanwhile: it ran out, or someone resumed it."
                return [ended, *wording.holds(self.state, "Still held:")]
            case "never_used":
                typo = f"There has never been a job or a worker on {name}. Is the name a typo?"
                return [typo, self.how_to_end()]
            case "timed_out":
                late = f"Timed out: {name} had not drained after {wording.duration(timeout)}."
                return [late, *self._unfinished(), self.how_to_end()]
        return ["Interrupted.", self.how_to_end()]

    def _unfinished(self) -> list[str]:
        if self.trouble:
            return [self.trouble]
        lines = []
        for queue in self.undrained[:MOST_QUEUES_NAMED]:
            lines.append(f"{queue['name']}: {queue['progress']}")
            with suppress(DeckError):  # The exit code must still say that it timed out.
                path = self.deck.path(queue["name"])
                described = (
                    queue if self.queue else self.deck.request("GET", path, timeout=LONGEST_REQUEST)
                )
                lines += wording.running(described)
        return lines + self._others()
