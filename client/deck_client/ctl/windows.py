from urllib.parse import urlencode

import click

from deck_client.ctl.deck import Answer, Deck, queue_or_all, with_deck
from deck_client.ctl.wording import unknown_name, utc_minute


@click.group()
def windows() -> None:
    """Plan pauses ahead, once or on a schedule."""


@windows.command("list")
@with_deck
def list_windows(deck: Deck) -> None:
    """Show the windows that are open or still to come."""
    answer = deck.request("GET", "/api/windows")
    lines = [line for window in answer["windows"] for line in _lines(window)]
    deck.show(answer, lines or [f"No windows are planned in namespace {answer['namespace']}."])


@windows.command()
@click.argument("queue", required=False)
@click.option("--all", "everything", is_flag=True, help="The whole namespace.")
@click.option("--start", metavar='"2040-01-31 22:00"', help="Open once, at this local time.")
@click.option("--cron", metavar='"0 22 * * *"', help="Open on this schedule, hourly at most.")
@click.option("--until", metavar="04:00", help="Close at this local time.")
@click.option("--for", "duration", metavar="90m", help="Close after this long.")
@click.option("--time-zone", required=True, metavar="ZONE", help="Such as UTC or Europe/Berlin.")
@click.option("--reason", metavar="TEXT", help="Shown beside each of its pauses.")
@with_deck
def add(deck: Deck, queue: str | None, everything: bool, **given: str | None) -> None:
    """Add a window. If its schedule says that it is open now, it pauses at once."""
    queue = queue_or_all(queue, everything)
    body = {"task_queue": queue, "all_queues": everything, **given}
    answer = deck.ask("POST", "/api/windows", body)
    lines = [*deck.outcome(queue, answer), *_lines(answer["window"]), *unknown_name(answer)]
    deck.show(answer, filter(None, [*lines, answer["warning"]]))


@windows.command()
@click.argument("window_id", metavar="ID", type=click.IntRange(0))
@click.option("--reason", default="", metavar="TEXT", help="Kept in the audit.")
@with_deck
def remove(deck: Deck, window_id: int, reason: str) -> None:
    """Remove a window. If it is open, it stays open until its end."""
    query = urlencode({"reason": reason}, errors="surrogateescape")
    answer = deck.ask("DELETE", f"/api/windows/{window_id}?{query}")
    window = answer["window"]
    deck.show(answer, [*deck.outcome(window["task_queue"], answer), *_times(window)])


def _lines(window: Answer) -> list[str]:
    queue = "every queue" if window["task_queue"] is None else f'"{window["task_queue"]}"'
    reason = [f"  Reason: {window['reason']}"] if window["reason"] else []
    return [f"Window {window['id']} on {queue}: {window['schedule']}", *reason, *_times(window)]


def _times(window: Answer) -> list[str]:
    lines = []
    if current := window["current"]:
        lines.append(
            f"  Open until {utc_minute(current['closes_at'])}. "
            f"To end it early, resume with --key {window['key']}"
        )
    if coming := window["next"]:
        opens, closes = utc_minute(coming["opens_at"]), utc_minute(coming["closes_at"])
        lines.append(f"  Next: {opens} to {closes}")
    return lines
