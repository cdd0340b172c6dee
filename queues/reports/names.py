"""A queue name that nobody has used, and the names that may have been meant."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from queues import names
from queues.access import Principal
from queues.db.targets import Target
from queues.reports.queue_state import QueueState
from queues.reports.queues import Overview, overview, queue_state

MOST_OFFERED = 3
MOST_COMPARED = 5  # Each is compared with every name in use.
LIKENESS = 0.75


@dataclass(frozen=True)
class UnknownName:
    name: str
    near: list[str]  # The likeliest first.

    @property
    def message(self) -> str:
        offer = " or ".join(map(names.visible, self.near))
        advice = f"Did you mean {offer}?" if offer else "Names are exact, in case and spaces too."
        return f"No job or worker has used the name {names.visible(self.name)}. {advice}"


def unknown_name(principal: Principal, queue: Target | QueueState) -> UnknownName | None:
    """None for a queue that has had a job or a worker, and for a whole namespace."""
    if isinstance(queue, Target):
        if queue.queue is None:
            return None
        queue = queue_state(principal, queue)
    if queue.known:
        return None
    others = overview(principal, queue.namespace).queues
    return UnknownName(queue.name, near_matches(queue.name, others))


def unknown_names(principal: Principal, read: Overview) -> list[UnknownName]:
    """Those among its queues. Only the first few are offered near names."""
    unknown = [queue.name for queue in read.queues if not queue.known]
    others = overview(principal, read.namespace).queues if unknown else []
    return [
        UnknownName(name, near_matches(name, others) if index < MOST_COMPARED else [])
        for index, name in enumerate(unknown)
    ]


def near_matches(typed: str, queues: list[QueueState]) -> list[str]:
    return nearest(typed, [queue.name for queue in queues if queue.known])


def nearest(typed: str, known: Iterable[str]) -> list[str]:
    """Those that differ only in case, spaces or punctuation, or else those spelled much alike."""
    by_letters: dict[str, list[str]] = {}
    for name in known:
        by_letters.setdefault(_letters(name), []).append(name)
    wanted = _letters(typed)
    close = [wanted]
    if wanted not in by_letters:
        close = get_close_matches(wanted, by_letters, MOST_OFFERED, LIKENESS)
    return [name for letters in close for name in by_letters[letters]][:MOST_OFFERED]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name
