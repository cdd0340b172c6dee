"""What the lists share: their filters, and reading page after page."""

from collections.abc import Callable, Mapping
from urllib.parse import urlencode

import click

from deck_client.ctl.deck import Answer, Command, Deck, options

LARGEST_PAGE = 500
Filters = Mapping[str, str | None]


def _not_blank(text: str) -> str:
    if not text.strip():  # A script's unset variable must not come to mean "all".
        raise click.BadParameter("It is blank. To match all, leave it out.")
    return text


def filter_option(name: str, metavar: str, meaning: str) -> Callable[[Command], Command]:
    """Click would keep only the last of several values, and drop the others unsaid."""

    def only(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> str | None:
        if len(given) > 1:
            raise click.BadParameter("Give it only once.")
        return _not_blank(given[0]) if given else None

    return click.option(f"--{name}", metavar=metavar, help=meaning, multiple=True, callback=only)


queue_option = filter_option("queue", "QUEUE", "Default: every queue.")
period_options = options(
    filter_option("since", "WHEN", 'An age such as 2h, or a time such as "2030-01-31 22:00 UTC".'),
    filter_option("until", "WHEN", "Likewise. A time with no zone is in Deck's own."),
)
limit_option = click.option(
    "--limit", type=click.IntRange(1), default=50, metavar="N", help="Default: 50."
)


def given(filters: Filters) -> dict[str, str]:
    return {name: value for name, value in filters.items() if value is not None}


def read(deck: Deck, path: str, filters: Filters) -> Answer:
    query = urlencode(given(filters), errors="surrogateescape")
    return deck.request("GET", f"{path}?{query}" if query else path)


def read_pages(
    deck: Deck,
    path: str,
    filters: Filters,
    limit: int,
    key: str,
    onward: Callable[[Answer], Filters],
) -> Answer:
    """The last answer, with every page's entries under `key`. `onward` is empty after the last."""
    entries: list[Answer] = []
    while True:
        size = min(limit - len(entries), LARGEST_PAGE)
        answer = read(deck, path, {**filters, "page_size": str(size)})
        entries += answer[key]
        if len(entries) >= limit or not (more := onward(answer)):
            return answer | {key: entries}
        filters = {**filters, **more}
