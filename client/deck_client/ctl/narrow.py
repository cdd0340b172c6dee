"""`--task` and `--group`, which commands take in place of a queue."""

import shlex
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import click

from deck_client.connection import segment
from deck_client.ctl import wording
from deck_client.ctl.deck import Answer, Command, Deck
from deck_client.ctl.waiting import Wait


class Narrow(NamedTuple):
    kind: str  # "task" or "group".
    name: str

    def path(self, tail: str) -> str:
        return f"/api/{self.kind}s/{segment(self.name)}{tail}"

    def in_words(self, deck: Deck) -> str:
        return f'{self.kind} "{self.name}" in {deck.place}'


def narrow_options(*rivals: str) -> Callable[[Command], Command]:
    """Pass `narrow`, or None. `rivals` are the arguments that name some other target."""

    def decorate(command: Command) -> Command:
        # As lists, or all but the last of a repeated option would be dropped in silence.
        @click.option("--task", multiple=True, metavar="NAME", help="A task, in every queue.")
        @click.option("--group", multiple=True, metavar="NAME", help="A group, in every queue.")
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = [
                Narrow(kind, name.strip())
                for kind in ("task", "group")
                for name in arguments.pop(kind)
            ]
            others = [name for name in rivals if arguments[name] not in (None, False, ())]
            if given and len(given) + len(others) > 1:
                raise click.UsageError("Name one task or one group, and no queue or --all with it.")
            if given and not given[0].name:
                raise click.UsageError(f"--{given[0].kind} is blank.")
            command(narrow=given[0] if given else None, **arguments)

        return run

    return decorate


class NarrowWait(Wait):
    def __init__(self, deck: Deck, narrow: Narrow, paused: Answer, key: str) -> None:
        super().__init__(deck, paused, key)
        self.narrow, self.paused = narrow, paused
        self.path = narrow.path("/activity-dispatch")
        self.began = self._own_pause()

    def _own_pause(self) -> str | None:
        began = {(hold["scope"], hold["key"]): hold["since"] for hold in self.state["holds"]}
        return began.get((self.narrow.kind, self.key))

    def judge(self) -> str | None:
        if self.began is None or self._own_pause() != self.began:
            return "pause_ended"
        # Deck knows only the groups that have unfinished jobs, so an idle one is no sign of a typo.
        if self.narrow.kind == "task" and not self.paused["known"]:
            return "never_used"
        return "drained" if self.state["drained"] else None

    def progress(self) -> str:
        return str(self.state["progress"])

    def how_to_end(self) -> str:
        words = [*self.deck.options, "--key", self.key, f"--{self.narrow.kind}", self.narrow.name]
        return f"The pause stays on. To end it: deckctl resume {shlex.join(words)}"

    def answer(self, verdict: str) -> Answer:
        as_paused = {field: self.paused[field] for field in ("outcome", "known", "unknown_name")}
        latest = {field: value for field, value in self.state.items() if field != "message"}
        return latest | as_paused | {"drained": verdict == "drained", "wait": verdict}

    def explanation(self, verdict: str, timeout: int) -> list[str]:
        name = self.narrow.in_words(self.deck)
        match verdict:
            case "drained":
                return [self.progress()]
            case "pause_ended":
                said = f"The pause on {name} ended meanwhile: it ran out, or someone resumed it."
                return [said, *wording.holds(self.state, "Still held:")]
            case "never_used":
                return [*wording.unknown_name(self.paused), self.how_to_end()]
            case "timed_out":
                late = f"Timed out: {name} had not drained after {wording.duration(timeout)}."
                return [late, self.trouble or self.progress(), self.how_to_end()]
        return ["Interrupted.", self.how_to_end()]
