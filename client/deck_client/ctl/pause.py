import click

from deck_client.ctl import values, wording
from deck_client.ctl.deck import Deck, queue_or_all, with_deck
from deck_client.ctl.waiting import wait_until_drained

DEFAULT_TIMEOUT = 600

_queue = click.argument("queue", required=False)
_all = click.option("--all", "everything", is_flag=True, help="The whole namespace.")
_key = click.option(
    "--key",
    default="default",
    metavar="NAME",
    help="Names the pause. Give a script its own, so that it never ends a colleague's.",
)


@click.command()
@_queue
@_all
@click.option(
    "--for", "seconds", type=values.seconds, metavar="15m", help="Default: until resumed."
)
@click.option("--reason", metavar="TEXT", help="Shown beside the pause.")
@_key
@click.option("--wait", is_flag=True, help="Return once nothing is running.")
@click.option("--timeout", type=values.seconds, metavar="10m", help="For --wait. Default: 10m.")
@with_deck
def pause(
    deck: Deck,
    queue: str | None,
    everything: bool,
    seconds: int | None,
    reason: str | None,
    key: str,
    wait: bool,
    timeout: int | None,
) -> None:
    """Stop new jobs from starting. Running jobs go on.

    \b
    With --wait, the exit code is
      0  still paused, and drained
      3  timed out; the pause stays on
      4  the pause ended meanwhile
      5  it has never had a job or a worker
    """
    queue = queue_or_all(queue, everything)
    if timeout and not wait:
        raise click.UsageError("--timeout limits --wait. To end the pause by itself, use --for.")
    body = {"key": key, "reason": reason, "duration_seconds": seconds}
    answer = deck.ask("POST", deck.path(queue, "/activity-dispatch/pause"), body)
    lines = [*deck.outcome(queue, answer), *wording.holds(answer), *wording.unknown_name(answer)]
    if not wait:
        if queue is None and not answer["known"]:
            lines.append("No queue here has had a job or a worker. Check the namespace.")
        elif answer["known"] and answer["progress"]:
            lines.append(answer["progress"])
            lines += [] if answer["drained"] else ["See `deckctl status`, or use --wait."]
        deck.show(answer, lines)
        return
    if not deck.as_json:
        deck.show(answer, lines)
    wait_until_drained(deck, answer, key.strip().lower(), timeout or DEFAULT_TIMEOUT)


@click.command()
@_queue
@_all
@_key
@with_deck
def resume(deck: Deck, queue: str | None, everything: bool, key: str) -> None:
    """End the pause with this key, and no other."""
    queue = queue_or_all(queue, everything)
    answer = deck.ask("POST", deck.path(queue, "/activity-dispatch/resume"), {"key": key})
    lines, left = deck.outcome(queue, answer), wording.holds(answer, "Still held:")
    if queue is None:
        listing = deck.ask("GET", "/api/task-queues")
        held = [one for one in listing["task_queues"] if one["holds"]]
        answer["held_queues"] = {one["name"]: one["holds"] for one in held}
        if own := wording.queue_holds(listing):
            left = [*left, *own] if answer["holds"] else ["Still held:", *own]
    deck.show(answer, lines + left + wording.unknown_name(answer))
