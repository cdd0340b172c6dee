"""What every command shares: the connection, its options, and the two forms of output."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any

import click

from deck_client.connection import Connection, segment
from deck_client.ctl.wording import printable
from deck_client.errors import DeckError
from deck_client.settings import Settings, setting

Answer = dict[str, Any]
Command = Callable[..., None]

# Every answer that Deck words has one of these. Release 0.1 had none.
_SENTENCES = {"message", "progress", "limits_in_words"}


def options(*each: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(each):
            command = option(command)
        return command

    return decorate


reason_option = click.option("--reason", metavar="TEXT", help="Kept in the audit.")
connection_options = options(
    click.option("--url", metavar="URL", help="Deck's address. Default: DECK_URL."),
    click.option("--token", metavar="TOKEN", help="Default: DECK_TOKEN, which is safer."),
    click.option("--namespace", "-n", metavar="NAME", help="Default: DECK_NAMESPACE."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
)


class Deck(Connection):
    def __init__(self, settings: Settings, as_json: bool) -> None:
        super().__init__(settings, user_agent="deckctl")  # The audit's entrance.
        self.as_json = as_json

    def ask(self, method: str, path: str, body: Answer | None = None) -> Answer:
        """A request whose answer has sentences to print."""
        answer = self.request(method, path, body)
        if _SENTENCES.isdisjoint(answer):
            problem = (
                f"Deck at {self.settings.url} is older than this deckctl, which cannot go on. "
                "Upgrade Deck, or use the deckctl of its release."
            )
            if outcome := answer.get("outcome"):
                problem = f'The request was carried out, and its outcome is "{outcome}". {problem}'
            raise DeckError(problem)
        return answer

    def path(self, queue: str | None, tail: str = "") -> str:
        """The address of a queue or, for None, of the whole namespace."""
        if queue is None:
            return f"/api/namespaces/{self.settings.namespace}{tail}"
        if not queue.strip():
            raise click.UsageError("The queue's name is blank.")
        return f"/api/task-queues/{segment(queue)}{tail}"

    def name(self, queue: str | None) -> str:
        return self.names([] if queue is None else [queue])

    def names(self, queues: Sequence[str]) -> str:
        """No queues means every queue."""
        quoted = ", ".join(f'"{queue}"' for queue in queues)
        what = f"queue{'s' * (len(queues) > 1)} {quoted}" if queues else "every queue"
        return f"{what} in {self.place}"

    @property
    def place(self) -> str:
        return f"namespace {self.settings.namespace} at {self.settings.url}"

    @property
    def options(self) -> list[str]:
        """For a suggested command, so that it goes to the same place."""
        elsewhere = self.settings.url != setting("DECK_URL").rstrip("/")
        return [*["--url", self.settings.url] * elsewhere, "--namespace", self.settings.namespace]

    def outcome(self, queue: str | None, answer: Answer) -> list[str]:
        return [f"On {self.name(queue)}:", answer["message"]]

    def show(self, answer: Answer, lines: Iterable[str]) -> None:
        """Print the answer under --json, and otherwise the lines."""
        click.echo(
            json.dumps(answer, indent=2) if self.as_json else "\n".join(map(printable, lines))
        )


def with_deck(command: Command) -> Command:
    """Pass a `Deck` as the first argument. Its options may come before the command or after it."""

    @connection_options
    @wraps(command)
    def run(**arguments: Any) -> None:
        earlier = click.get_current_context().obj or {}
        given = {name: arguments.pop(name) for name in ("url", "token", "namespace")}
        given = {name: earlier.get(name) if one is None else one for name, one in given.items()}
        # A script's unset variable must not come to mean the default namespace.
        if given["namespace"] is not None and not given["namespace"].strip():
            raise click.UsageError("--namespace is blank.")
        as_json = arguments.pop("as_json") or earlier.get("as_json", False)
        try:
            command(Deck(Settings.load(**given), as_json), **arguments)
        except DeckError as error:
            raise click.ClickException(printable(str(error))) from None

    return run


def queue_or_all(queue: str | None, everything: bool) -> str | None:
    """None is the whole namespace, which a missing name must never come to mean."""
    queues_or_all([] if queue is None else [queue], everything)
    return queue


def queues_or_all(queues: Sequence[str], everything: bool) -> list[str]:
    """Each queue once. No queues is the whole namespace."""
    if everything == bool(queues):
        raise click.UsageError("Name a queue or give --all, but not both.")
    return list(dict.fromkeys(queues))
