import click

from deck_client.ctl import narrow_wording, several, values, wording
from deck_client.ctl.deck import Answer, Deck, queues_or_all, reason_option, with_deck
from deck_client.ctl.narrow import Narrow, NarrowWait, narrow_options
from deck_client.ctl.waiting import QueueWait, Wait, check_exceptions, wait_until_drained

DEFAULT_TIMEOUT = 600

_queues = click.argument("named", metavar="[QUEUE]...", nargs=-1)
_all = click.option("--all", "everything", is_flag=True, help="The whole namespace.")
_narrow = narrow_options("named", "everything")
_key = click.option(
    "--key",
    default="default",
    metavar="NAME",
    help="Names the pause. Give a script its own, so that it never ends a colleague's.",
)


@click.command()
@_queues
@_all
@_narrow
@click.option(
    "--for", "seconds", type=values.seconds, metavar="15m", help="Default: until resumed."
)
@click.option("--reason", metavar="TEXT", help="Shown beside the pause.")
@_key
@click.option("--wait", is_flag=True, help="Return once nothing is running.")
@click.option("--timeout", type=values.seconds, metavar="10m", help="For --wait. Default: 10m.")
@click.option(
    "--except",
    "excepted",
    multiple=True,
    metavar="QUEUE",
    help="For --wait: pause this queue too, but do not wait for it. May be repeated.",
)
@with_deck
def pause(
    deck: Deck,
    named: tuple[str, ...],
    everything: bool,
    narrow: Narrow | None,
    seconds: int | None,
    reason: str | None,
    key: str,
    wait: bool,
    timeout: int | None,
    excepted: tuple[str, ...],
) -> None:
    """Stop new jobs from starting. Running jobs go on.

    \b
    With --wait, the exit code is
      0  still paused, and drained
      3  timed out; the pause stays on
      4  the pause ended meanwhile
      5  it has never had a job or a worker
    """
    queues = [] if narrow else queues_or_all(named, everything)
    if narrow and excepted:
        raise click.UsageError(f"--except is for queues, and cannot go with --{narrow.kind}.")
    if timeout and not wait:
        raise click.UsageError("--timeout limits --wait. To end the pause by itself, use --for.")
    if excepted and not wait:
        raise click.UsageError("--except only limits --wait. It leaves no queue out of the pause.")
    check_exceptions(deck, queues, excepted)
    body = {"key": key, "reason": reason, "duration_seconds": seconds}
    if narrow:
        answer = deck.ask("POST", narrow.path("/activity-dispatch/pause"), body)
        lines = narrow_wording.outcome(deck, narrow, answer)
    elif len(queues) > 1:
        answer = several.change(deck, "pause", queues, body)
        lines = several.lines(deck, answer, "Holds:")
    else:
        queue = queues[0] if queues else None
        answer = deck.ask("POST", deck.path(queue, "/activity-dispatch/pause"), body)
        lines = [*deck.outcome(queue, answer), *wording.holds(answer)]
        lines += wording.unknown_name(answer)
    if not wait:
        deck.show(answer, lines + ([answer["progress"]] if narrow else _progress(answer)))
        return
    if not deck.as_json:
        deck.show(answer, lines)
    waiting: Wait = (
        NarrowWait(deck, narrow, answer, key) if narrow else QueueWait(deck, answer, key, excepted)
    )
    wait_until_drained(waiting, timeout or DEFAULT_TIMEOUT)


def _progress(answer: Answer) -> list[str]:
    each = answer.get("task_queues", [answer])
    if each[0]["task_queue"] is None and not answer["known"]:
        return ["No queue here has had a job or a worker. Check the namespace."]
    used = [one for one in each if one["known"] and one["progress"]]
    lines = [f"{one['task_queue']}: " * (len(each) > 1) + one["progress"] for one in used]
    if not all(one["drained"] for one in used):
        lines.append("See `deckctl status`, or use --wait.")
    return lines


@click.command()
@_queues
@_all
@_narrow
@_key
@reason_option
@click.option(
    "--trial/--no-trial",
    default=None,
    help="Run one job at a time until three succeed, or end such a trial.",
)
@with_deck
def resume(
    deck: Deck,
    named: tuple[str, ...],
    everything: bool,
    narrow: Narrow | None,
    key: str,
    reason: str | None,
    trial: bool | None,
) -> None:
    """End the pause with this key, and no other."""
    body = {"key": key, "reason": reason, "trial": trial}
    if narrow:
        answer = deck.ask("POST", narrow.path("/activity-dispatch/resume"), body)
        deck.show(answer, narrow_wording.outcome(deck, narrow, answer, "Still held:"))
        return
    queues = queues_or_all(named, everything)
    if len(queues) > 1:
        answer = several.change(deck, "resume", queues, body)
        deck.show(answer, several.lines(deck, answer, "Still held:"))
        return
    queue = queues[0] if queues else None
    answer = deck.ask("POST", deck.path(queue, "/activity-dispatch/resume"), body)
    lines, left = deck.outcome(queue, answer), wording.holds(answer, "Still held:")
    if queue is None:
        listing = deck.ask("GET", "/api/task-queues")
        held = [one for one in listing["task_queues"] if one["holds"]]
        answer["held_queues"] = {one["name"]: one["holds"] for one in held}
        if own := wording.queue_holds(listing) + narrow_wording.holds(listing):
            left = [*left, *own] if answer["holds"] else ["Still held:", *own]
    deck.show(answer, lines + left + wording.unknown_name(answer))
