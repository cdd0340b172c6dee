"""`pause` and `resume` on more than one queue."""

from collections.abc import Sequence

import click

from deck_client.ctl import wording
from deck_client.ctl.deck import Answer, Deck


def change(deck: Deck, action: str, queues: Sequence[str], body: Answer) -> Answer:
    """All of them change, or none does."""
    if not all(queue.strip() for queue in queues):
        raise click.UsageError("A queue's name is blank.")
    return deck.ask("POST", f"/api/activity-dispatch/{action}", {**body, "task_queues": queues})


def lines(deck: Deck, answer: Answer, heading: str) -> list[str]:
    queues = answer["task_queues"]
    said = [f"On {deck.names([one['task_queue'] for one in queues])}:", answer["message"]]
    # A hold on the whole namespace is among each queue's.
    holds = list(dict.fromkeys(wording.hold(hold) for one in queues for hold in one["holds"]))
    said += [heading, *holds] if holds else ["Nothing holds them."]
    return said + [line for one in queues for line in wording.unknown_name(one)]
