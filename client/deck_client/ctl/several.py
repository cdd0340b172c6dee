"""`pause` and `resume` on more than one queue."""

from collections.abc import Sequence

from deck_client.ctl import wording
from deck_client.ctl.deck import Answer, Deck


def change(deck: Deck, action: str, queues: Sequence[str], body: Answer) -> Answer:
    """`task_queues` has the answer for each queue."""
    paths = [deck.path(queue, f"/activity-dispatch/{action}") for queue in queues]
    answers = [deck.ask("POST", path, body) for path in paths]
    return {"namespace": deck.settings.namespace, "task_queues": answers}


def lines(deck: Deck, answer: Answer, heading: str) -> list[str]:
    queues = answer["task_queues"]
    said = [f"On {deck.names([one['task_queue'] for one in queues])}:"]
    said += [one["message"] for one in queues]
    # A hold on the whole namespace is among each queue's.
    holds = list(dict.fromkeys(wording.hold(hold) for one in queues for hold in one["holds"]))
    said += [heading, *holds] if holds else ["Nothing holds them."]
    return said + [line for one in queues for line in wording.unknown_name(one)]
