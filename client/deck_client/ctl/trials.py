import click

from deck_client.ctl.deck import Answer, Deck, reason_option, with_deck
from deck_client.ctl.narrow import Narrow, narrow_options


@click.command("end-trial")
@click.argument("queue", required=False)
@narrow_options("queue")
@reason_option
@with_deck
def end_trial(deck: Deck, queue: str | None, narrow: Narrow | None, reason: str | None) -> None:
    """Let what is on trial run at its usual limits. Its pauses stay."""
    if queue is None and narrow is None:
        raise click.UsageError("Name one queue, --task or --group.")
    named = {narrow.kind: narrow.name} if narrow else {"task_queue": queue}
    answer = deck.ask("POST", "/api/trials/end", {**named, "reason": reason})
    deck.show(answer, [answer["message"], *listed(answer)])


def listed(answer: Answer) -> list[str]:
    said = [f"  {trial['sentence']}" for trial in answer["trials"]]
    return ["", "On trial:", *said] if said else []
