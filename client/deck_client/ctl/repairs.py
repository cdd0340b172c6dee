"""Carrying out a repair: its preview, the question, and its progress."""

import shlex
import sys
import time
from typing import NoReturn

import click

from deck_client.ctl import confirming
from deck_client.ctl.confirming import tell
from deck_client.ctl.deck import Answer, Deck, with_deck
from deck_client.errors import DeckError, Refused, Unreachable

EXIT_CODES = {"done": 0, "previewed": 0, "partly_done": 3, "stopped": 4, "no_jobs": 5}
LONGEST_PREVIEW = 300
REST = 0.25
LONGEST_OUTAGE = 120
SAY_EVERY = 5

_id = click.argument("repair_id", metavar="ID", type=click.IntRange(0))


@click.group()
def repairs() -> None:
    """Follow or stop an action on many jobs, which `deckctl jobs` or the page began."""


@repairs.command("list")
@with_deck
def list_repairs(deck: Deck) -> None:
    """Show those that are under way."""
    answer = deck.request("GET", "/api/repairs")
    lines = [
        f"Repair {one['id']}: {one['title']} ({one['selection']}). {one['message']}"
        for one in answer["repairs"]
    ]
    deck.show(answer, lines or [f"No repair is under way in {deck.place}."])


@repairs.command()
@_id
@with_deck
def watch(deck: Deck, repair_id: int) -> None:
    """Show its progress until it ends. The exit codes are those of `deckctl jobs`."""
    repair = deck.ask("GET", f"/api/repairs/{repair_id}")
    if repair["status"] == "preview":
        raise DeckError(repair["message"])
    _follow(deck, repair)


@repairs.command()
@_id
@with_deck
def stop(deck: Deck, repair_id: int) -> None:
    """Leave the rest of its jobs untouched."""
    repair = deck.ask("POST", f"/api/repairs/{repair_id}/stop")
    deck.show(repair, [f"Repair {repair_id}: {repair['status']}. {repair['message']}"])


def carry_out(deck: Deck, asked: Answer, reason: str | None, yes: bool, dry_run: bool) -> NoReturn:
    """Only the preview's id is confirmed, so no job that came later is touched."""
    if not (yes or dry_run):
        confirming.require_terminal()
    if confirming.has_terminal():
        tell(["Finding the jobs..."])  # A large search takes seconds.
    try:
        preview = deck.request("POST", "/api/repairs", asked, timeout=LONGEST_PREVIEW)
    except KeyboardInterrupt:
        tell(["Interrupted. Nothing was changed."])
        raise SystemExit(confirming.INTERRUPTED) from None
    except Refused as error:
        if error.reason != "no_jobs":
            raise
        _end(deck, error.body, "no_jobs", [f"In {deck.place}:", error.body["message"]])
    lines = _preview(deck, preview)
    if dry_run:
        _end(deck, preview, "previewed", [*lines, preview["message"]])
    tell(lines)
    if not yes:
        confirming.ask(f"{preview['title']}?", preview["typed_name"])
    body = {
        "reason": reason,
        "typed_name": preview["typed_name"] or "",
        "seen": None if yes else preview["seen"],  # A person may have relied on those words.
    }
    unsure = f"It may have begun. To see: {_command(deck, 'watch', preview)}"
    try:
        repair = deck.ask("POST", f"/api/repairs/{preview['id']}/confirm", body)
    except KeyboardInterrupt:
        tell([f"Interrupted. {unsure}"])
        raise SystemExit(confirming.INTERRUPTED) from None
    except (Unreachable, Refused) as error:
        raise DeckError(f"{error} {unsure}" if error.passing else str(error)) from None
    _follow(deck, repair)


def _preview(deck: Deck, preview: Answer) -> list[str]:
    details = [f"Selected: {preview['selection']}.", preview["shortfall"], *preview["effects"]]
    return [f"{preview['title']} in {deck.place}", *(f"  {line}" for line in details if line)]


def _follow(deck: Deck, repair: Answer) -> NoReturn:
    """`repair` is updated in place, so that an interruption reports the latest that is known."""
    goes_on = f"Deck goes on with it. To stop it: {_command(deck, 'stop', repair)}"
    try:
        if repair["status"] == "running":
            _show_progress(deck, repair)
    except KeyboardInterrupt:
        if deck.as_json:
            deck.show(repair | {"result": "interrupted"}, [])
        tell([f"Interrupted. {repair['message']} {goes_on}"])
        raise SystemExit(confirming.INTERRUPTED) from None
    except DeckError as error:
        raise DeckError(f"{error} Repair {repair['id']} was not stopped. {goes_on}") from None
    lines = [repair["message"], *filter(None, [repair["shortfall"]])]
    if repair["status"] == "stopped":
        _end(deck, repair, "stopped", [*lines, f"{repair['stopped_by']['label']} stopped it."])
    _end(deck, repair, "partly_done" if repair["skipped"] or repair["shortfall"] else "done", lines)


def _show_progress(deck: Deck, repair: Answer) -> None:
    total, heard_at, said_at = repair["total"], time.monotonic(), time.monotonic()
    label = f"Repair {repair['id']}"
    bar = click.progressbar(length=total, label=label, show_pos=True, file=sys.stderr)
    warned = None
    with bar:
        while True:
            bar.update(total - repair["untouched"] - bar.pos)
            if repair["status"] != "running":
                return
            if repair["warning"] not in (None, warned):
                tell(["", warned := repair["warning"]])
            if not sys.stderr.isatty() and time.monotonic() - said_at >= SAY_EVERY:
                tell([f"{bar.pos:,} of {total:,}"])  # A log cannot redraw a bar.
                said_at = time.monotonic()
            time.sleep(REST)
            try:
                repair.update(deck.request("GET", f"/api/repairs/{repair['id']}"))
                heard_at = time.monotonic()
            except (Unreachable, Refused) as error:  # A repair outlasts a restart of Deck.
                if not error.passing or time.monotonic() - heard_at > LONGEST_OUTAGE:
                    raise


def _command(deck: Deck, verb: str, repair: Answer) -> str:
    return shlex.join(["deckctl", "repairs", verb, *deck.options, str(repair["id"])])


def _end(deck: Deck, answer: Answer, result: str, lines: list[str]) -> NoReturn:
    deck.show(answer | {"result": result}, lines)
    raise SystemExit(EXIT_CODES[result])
