from collections.abc import Callable
from typing import Any

import click

from deck_client.ctl import narrow_wording, values, wording
from deck_client.ctl.deck import Answer, Deck, reason_option, with_deck
from deck_client.ctl.narrow import Narrow, narrow_options

CLEAR = "none"


def _or_none(parse: Callable[[str], object]) -> Callable[[str], object]:
    return lambda text: CLEAR if text.strip().lower() in (CLEAR, "default") else parse(text)


@click.command()
@click.argument("queue", required=False)
@narrow_options("queue")
@click.option("--max-workers", type=_or_none(values.count), metavar="N", help="Jobs at a time.")
@click.option(
    "--rate",
    "rate_limit",
    type=_or_none(values.rate),
    metavar="10/s",
    help="Starts per s, min or h.",
)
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
@click.option(
    "--breaker",
    type=_or_none(values.count),
    metavar="N",
    help="Pause a task once N of its jobs fail in a row.",
)
@click.option("--cool-down", type=values.seconds, metavar="1m", help="For --breaker. Default: 1m.")
@click.option("--active/--inactive", default=None, help="An inactive queue starts nothing.")
@reason_option
@with_deck
def limits(
    deck: Deck, queue: str | None, narrow: Narrow | None, reason: str | None, **given: Any
) -> None:
    """Show the limits of a queue, task or group, or change those given. "none" clears one."""
    changes = {
        name: None if one == CLEAR else one for name, one in given.items() if one is not None
    }
    if rate := changes.get("rate_limit"):
        changes["rate_limit"], changes["rate_period_seconds"] = rate
    cool_down = changes.pop("cool_down", None)
    if changes.get("breaker") is not None:
        length = {"cool_down_seconds": cool_down} if cool_down else {}
        changes["breaker"] = {"failures": changes["breaker"], **length}
    elif cool_down:
        raise click.UsageError("--cool-down needs --breaker, with a number of failures.")
    if narrow:
        _narrow(deck, narrow, changes, reason)
        return
    if queue is None:
        raise click.UsageError("Name a queue, or give --task or --group.")
    path = deck.path(queue, "/limits")
    if changes:
        answer = deck.ask("PATCH", path, {**changes, "reason": reason})
        lines = deck.outcome(queue, answer)
    else:
        answer = deck.ask("GET", path)
        lines = [f"Limits of {deck.name(queue)}"]
    lines += [*_limits(answer), *wording.holds(answer)]
    deck.show(answer, lines + wording.unknown_name(answer))


def _narrow(deck: Deck, narrow: Narrow, changes: Answer, reason: str | None) -> None:
    if changes:
        answer = deck.ask("PATCH", narrow.path("/limits"), {**changes, "reason": reason})
        lines = [f"On {narrow.in_words(deck)}:", answer["message"]]
    else:
        answer = deck.ask("GET", narrow.path("/limits"))
        lines = [f"Limits of {narrow.in_words(deck)}"]
    lines += [*narrow_wording.limits(answer), *wording.holds(answer)]
    deck.show(answer, lines + narrow_wording.warnings(answer))


def _limits(answer: Answer) -> list[str]:
    rows = [*answer["limits_in_words"].items(), ("Active", "Yes" if answer["active"] else "No")]
    notes = [(answer["limit_progress"] or {}).get("message"), answer["caveat"]]
    return [f"  {line}" for line in [*wording.table(rows, left=2), *notes] if line]
