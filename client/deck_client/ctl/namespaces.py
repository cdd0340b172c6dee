from dataclasses import replace

import click

from deck_client.connection import segment
from deck_client.ctl import confirming, wording
from deck_client.ctl.deck import Answer, Deck, options, with_deck

LABELS = {
    "unfinished": "unfinished jobs",
    "finished": "finished jobs",
    "failed": "  of them failed",
}

_settings = options(
    click.argument("name"),
    click.option("--description", metavar="TEXT"),
    click.option("--retention-days", type=int, metavar="N", help="How long finished jobs stay."),
)


@click.group()
def namespaces() -> None:
    """List namespaces or, as an admin, add, edit and remove them."""


@namespaces.command("list")
@with_deck
def list_namespaces(deck: Deck) -> None:
    """Show those that the token reaches."""
    answer = _request(deck, "GET")
    deck.show(answer, [f"Namespaces at {deck.settings.url}", "", *_table(answer["namespaces"])])


@namespaces.command()
@_settings
@with_deck
def add(deck: Deck, name: str, **given: object) -> None:
    """Add a namespace. It is an error if one has that name."""
    answer = _request(deck, "POST", body={"name": name, **given})
    deck.show(answer, [f"Added at {deck.settings.url}:", *_table([answer])])


@namespaces.command()
@_settings
@confirming.yes_option
@with_deck
def edit(deck: Deck, name: str, yes: bool, **given: object) -> None:
    """Change what is given. A shorter retention deletes older jobs for good, so it asks first."""
    if not (changes := {field: one for field, one in given.items() if one is not None}):
        raise click.UsageError("Give --description or --retention-days.")
    if isinstance(days := changes.get("retention_days"), int) and days > 0 and not yes:
        _confirm_retention(deck, name, days)
    answer = _request(deck, "PUT", name, changes)
    deck.show(answer, [f"Saved at {deck.settings.url}:", *_table([answer])])


@namespaces.command()
@click.argument("name")
@confirming.yes_option
@with_deck
def remove(deck: Deck, name: str, yes: bool) -> None:
    """Delete a namespace for good. Deck refuses while it has unfinished jobs."""
    if not yes:
        confirming.require_terminal()
        has = _request(deck, "GET", name, tail="/contents")
        name = has.pop("namespace")
        counts = [(f"  {LABELS.get(kind, kind)}", f"{count:,}") for kind, count in has.items()]
        confirming.tell(["All that it has goes for good:", *wording.table(counts, left=1)])
        confirming.ask(f"Remove namespace {name} at {deck.settings.url}?", name)
    answer = _request(deck, "DELETE", name)
    deck.show(answer, [f"Removed namespace {answer['name']} at {deck.settings.url}."])


def _confirm_retention(deck: Deck, name: str, days: int) -> None:
    stored = _request(deck, "GET", name)
    if days < (before := stored["retention_days"]):
        lost = f"jobs that succeeded or were cancelled more than {days}d ago"
        confirming.tell([f"Retention goes from {before}d to {days}d, which deletes {lost}."])
        confirming.require_terminal()
        confirming.ask(f"Change namespace {stored['name']} at {deck.settings.url}?", stored["name"])


def _request(
    deck: Deck, method: str, name: str | None = None, body: Answer | None = None, tail: str = ""
) -> Answer:
    """Names no namespace in its header: the token may not reach DECK_NAMESPACE's default."""
    if name is not None and not name.strip():
        raise click.UsageError("The namespace's name is blank.")
    path = "/api/namespaces" if name is None else f"/api/namespaces/{segment(name)}{tail}"
    return Deck(replace(deck.settings, namespace=""), deck.as_json).request(method, path, body)


def _table(listed: list[Answer]) -> list[str]:
    rows = [(one["name"], f"{one['retention_days']}d", one["description"] or "") for one in listed]
    return wording.table([("NAMESPACE", "RETENTION", "DESCRIPTION"), *rows], left=3)
