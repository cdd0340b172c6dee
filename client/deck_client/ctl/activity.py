import click

from deck_client.ctl import listing, wording
from deck_client.ctl.deck import Answer, Deck, with_deck


@click.command()
@listing.queue_option
@listing.filter_option("actor", "NAME", "A user or a token.")
@listing.period_options
@listing.limit_option
@with_deck
def activity(deck: Deck, limit: int, **filters: str | None) -> None:
    """Show who changed what, newest first."""

    def onward(page: Answer) -> listing.Filters:
        return {"older_than": str(page["older_than"])} if page["older_than"] else {}

    answer = listing.read_pages(deck, "/api/activity", filters, limit, "events", onward)
    lines = list(map(_line, answer["events"])) or ["No change matches."]
    if filters["actor"] and not answer["events"]:
        lines.append("--actor must match exactly, capitals included. Omit it to see the names.")
    if answer["older_than"]:
        lines.append("There are older changes. Raise --limit, or narrow the filters.")
    heading = f"Activity of {deck.name(filters['queue'])}"
    deck.show(answer, [heading, "", *lines, *wording.unknown_name(answer)])


def _line(event: Answer) -> str:
    line = f"{wording.utc(event['at'])}  {event['sentence']} [{event['entrance']}]"
    return f"{line}: {event['reason']}" if event["reason"] else line
