"""Many namespaces' verdicts at a bounded cost, since each takes several queries of its own."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from queues.errors import NamespaceNotFound
from queues.models import Namespace
from queues.web.page import Page
from queues.web.queues.verdict import verdict_of

READ_AT_ONCE = 20
KEPT_FOR = timedelta(seconds=30)


class Reading(NamedTuple):
    at: datetime
    under: object  # Another namespace of the same name, or other holds, make it useless.
    verdict: dict[str, Any]


# By namespace, for all of this process's requests. Every role is shown the same verdict.
_readings: dict[str, Reading] = {}


def verdicts(page: Page, visible: list[Namespace]) -> dict[str, dict[str, Any]]:
    """Reads those that are out of date or whose holds changed, and at least the oldest few."""
    at, holds = page.holds.at, defaultdict(list)
    for hold in [*page.holds.live, *page.holds.narrow]:
        holds[hold.namespace].append((hold.version, hold.settled))
    under = {one.name: (one.created_at, holds[one.name]) for one in visible}
    found = {}
    for name, reading in _readings.copy().items():
        if abs(at - reading.at) > KEPT_FOR:
            _readings.pop(name, None)
        elif reading.under == under.get(name):
            found[name] = reading
    due = [name for name in under if name not in found]
    due += sorted(found, key=lambda name: found[name].at)[: max(0, READ_AT_ONCE - len(due))]
    for name in due:
        with suppress(NamespaceNotFound):  # It has just been deleted.
            verdict = verdict_of(page.in_namespace(name))
            found[name] = _readings[name] = Reading(at, under[name], verdict)
    return {name: reading.verdict for name, reading in found.items()}
