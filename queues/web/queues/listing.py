"""Which queues the overview lists, and in what order."""

from base64 import urlsafe_b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from hashlib import blake2b
from math import ceil
from typing import Self

from queues.reports.findings import Finding
from queues.reports.queue_state import QueueState
from queues.web.page import Page

PAGE_SIZE = 100
ATTENTION = "attention"  # Any finding.
BY_NAME = "name"
# A refresh names the rows that it shows in this header, and gets them back in the same places.
ROWS_HEADER = "Deck-Rows"
MARK_LENGTH = 8

Found = Mapping[str, list[Finding]]
URGENCY = {finding: len(Finding) - place for place, finding in enumerate(Finding)}


# What each column sorts by. None is unknown, which comes last in either direction.
COLUMNS: dict[str, Callable[[QueueState, list[Finding]], float | None]] = {
    "state": lambda _, found: max([URGENCY[one] for one in found], default=0),
    "waiting": lambda queue, _: queue.waiting.measured,
    "oldest": lambda queue, _: queue.oldest_wait_seconds or (0 if queue.wait_known else None),
    "running": lambda queue, _: queue.running.measured,
    "failed": lambda queue, _: queue.failed.measured,
    "workers": lambda queue, _: len(queue.able_workers),
}


@dataclass(frozen=True)
class Choice:
    """What the address asks for, by the names that it uses. What Deck cannot read is ignored."""

    q: str
    only: str  # A finding, or ATTENTION.
    sort: str  # A column. Names run from A, and the others from the most; "-" reverses that.

    @classmethod
    def of(cls, page: Page) -> Self:
        text, only, sort = (page.request.GET.get(name, "") for name in ("q", "only", "sort"))
        only = only if only in (ATTENTION, *Finding) else ""
        known = sort.removeprefix("-") in (BY_NAME, *COLUMNS) and sort != BY_NAME
        return cls(text, only, sort if known else "")

    def url(self, page: Page, name: str = "queues:overview", /, **changed: object) -> str:
        return page.url(name, **asdict(self) | changed)

    @property
    def finding(self) -> Finding | None:
        return Finding(self.only) if self.only not in ("", ATTENTION) else None

    @property
    def filters(self) -> bool:
        return bool(self.q.strip() or self.only)

    def matching(self, queues: list[QueueState], found: Found) -> list[QueueState]:
        """By name. Without a filter, those that are folded away are left out."""
        if not self.filters:
            return [queue for queue in queues if not is_folded(queue)]
        wanted = self.q.strip().casefold()
        queues = [queue for queue in queues if wanted in queue.name.casefold()]
        if self.only == ATTENTION:
            return [queue for queue in queues if found[queue.name]]
        return [queue for queue in queues if not self.only or self.only in found[queue.name]]

    def in_order(self, queues: list[QueueState], found: Found) -> list[QueueState]:
        """Equals stay in the order of their names."""
        reverse, column = self.sort.startswith("-"), COLUMNS.get(self.sort.removeprefix("-"))
        if column is None:
            return queues[::-1] if reverse else queues

        def place(queue: QueueState) -> tuple[bool, float]:
            value = column(queue, found[queue.name])
            return value is None, (value or 0) * (1 if reverse else -1)

        return sorted(queues, key=place)


def is_folded(queue: QueueState) -> bool:
    return not (queue.limits.active or queue.has_known_work or queue.troubles)


@dataclass(frozen=True)
class Listing:
    shown: list[QueueState]
    folded: list[QueueState]
    matches: int
    number: int  # Of this page, from 1.
    pages: int
    marks: str  # For ROWS_HEADER. Empty where the rows keep their order by themselves.
    outdated: bool  # The rows were kept in their places, and would otherwise differ.
    unmatched: set[str]  # Those that are shown only because they were kept.


def listing(page: Page, choice: Choice, queues: list[QueueState], found: Found) -> Listing:
    matching = choice.in_order(choice.matching(queues, found), found)
    pages = max(1, ceil(len(matching) / PAGE_SIZE))
    asked = page.request.GET.get("page", "")[:9]
    number = min(max(1, int(asked)), pages) if asked.isdecimal() else 1
    shown = fresh = matching[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]
    keeps_places = bool(choice.only or choice.sort or pages > 1)
    if keeps_places and (marks := page.request.headers.get(ROWS_HEADER)):
        shown = _kept(marks, fresh, queues)
    names = [queue.name for queue in shown]
    return Listing(
        shown,
        [] if choice.filters else [q for q in queues if is_folded(q) and q.name not in names],
        len(matching),
        number,
        pages,
        marks="".join(map(_mark, shown)) if keeps_places else "",
        outdated=names != [queue.name for queue in fresh],
        unmatched=set(names).difference(one.name for one in choice.matching(shown, found)),
    )


def _kept(marks: str, fresh: Sequence[QueueState], queues: list[QueueState]) -> list[QueueState]:
    """The marked rows, whether or not they still match. Then newcomers, while there is room."""
    starts = range(0, min(len(marks), PAGE_SIZE * MARK_LENGTH), MARK_LENGTH)
    wanted = [marks[start : start + MARK_LENGTH] for start in starts]
    by_mark = {_mark(queue): queue for queue in fresh}
    if not by_mark.keys() >= set(wanted):
        by_mark = {_mark(queue): queue for queue in queues}
    kept = [by_mark[mark] for mark in wanted if mark in by_mark]
    return list({queue.name: queue for queue in (*kept, *fresh)}.values())[:PAGE_SIZE]


def _mark(queue: QueueState) -> str:
    """A page of whole names could be too long for a header."""
    return urlsafe_b64encode(blake2b(queue.name.encode(), digest_size=6).digest()).decode()
