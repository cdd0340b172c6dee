from collections.abc import Callable
from typing import Any

import click

from deck_client.ctl import values, wording
from deck_client.ctl.deck import Answer, Deck, with_deck
from deck_client.ctl.status import NEVER_USED

CLEAR = "none"
HEADINGS = {None: "Limits of {}", "changed": "Changed {}", "unchanged": "Nothing changed on {}"}


def _or_none(parse: Callable[[str], object]) -> Callable[[str], object]:
    return lambda text: CLEAR if text.strip().lower() in (CLEAR, "default") else parse(text)


@click.command()
@click.argument("queue")
@click.option("--max-workers", type=_or_none(values.count), metavar="N", help="Jobs at a time.")
@click.option("--rate", type=_or_none(values.rate), metavar="10/s", help="Starts per s, min or h.")
@click.option(
    "--zombie-timeout",
    "zombie_timeout_seconds",
    type=_or_none(values.seconds),
    metavar="5m",
    help="How long a running job's worker may be silent.",
)
@click.option(
    "--max-attempts", type=_or_none(values.count), metavar="N", help="Tries for each job."
)
@click.option("--active/--inactive", default=None, help="An inactive queue starts nothing.")
@click.option("--reason", metavar="TEXT", help="Kept in the audit.")
@with_deck
def limits(deck: Deck, queue: str, reason: str | None, **given: Any) -> None:
    """Show a queue's limits, or change those given. The value "none" clears one."""
    changes = {
        name: None if one == CLEAR else one for name, one in given.items() if one is not None
    }
    if "rate" in changes:
        changes["rate_limit"], changes["rate_period_seconds"] = changes.pop("rate") or (None, None)
    path = deck.path(queue, "/limits")
    if changes:
        answer = deck.request("PATCH", path, {**changes, "reason": reason})
    else:
        answer = deck.request("GET", path)
    heading = HEADINGS[answer.get("outcome")].format(deck.name(queue))
    lines = [heading, *_limits(answer), *wording.holds(answer)]
    deck.show(answer, lines if answer["known"] else [*lines, NEVER_USED])


def _limits(answer: Answer) -> list[str]:
    active = f"  Active          {'yes' if answer['active'] else 'no'}"
    if not answer["offers_limits"]:
        return [active, "  Another engine holds its jobs, so Deck can only pause and resume it."]

    def or_default(name: str, words: Callable[[int], str] = str) -> str:
        return (
            words(answer[name]) if answer[name] else f"{words(answer['defaults'][name])} (default)"
        )

    return [
        f"  Max workers     {answer['max_workers'] or 'no limit'}",
        f"  Rate limit      {wording.rate(answer) or 'no limit'}",
        f"  Zombie timeout  {or_default('zombie_timeout_seconds', _exactly)}",
        f"  Max attempts    {or_default('max_attempts')}",
        active,
    ]


def _exactly(seconds: int) -> str:
    return wording.duration(seconds, most_units=4)
