from urllib.parse import urlencode

import click

from deck_client.ctl import confirming
from deck_client.ctl.deck import Deck, with_deck

EFFECTS = (
    "Its limits, active flag and charts go. Its audit entries stay.",
    "A new job or worker with this name lists it again, active and with no limit.",
)


@click.group()
def queues() -> None:
    """Remove a queue. To list them, use `deckctl status`."""


@queues.command()
@click.argument("queue")
@click.option("--reason", default="", metavar="TEXT", help="Kept in the audit.")
@confirming.yes_option
@with_deck
def remove(deck: Deck, queue: str, reason: str, yes: bool) -> None:
    """Take an empty, unused queue off the list. Deck refuses while anything uses it."""
    path = deck.path(queue, f"?{urlencode({'reason': reason}, errors='surrogateescape')}")
    if not yes:
        confirming.require_terminal()
        confirming.tell(EFFECTS)
        confirming.ask(f"Remove {deck.name(queue)}?")
    answer = deck.ask("DELETE", path)
    deck.show(answer, deck.outcome(queue, answer))
