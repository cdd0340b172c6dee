"""Lets a running task say how far it is."""

from operator import index
from typing import SupportsIndex

from django.utils.functional import Promise

from queues.tasks.stopping import current_run

LARGEST = 2**63 - 1


def report_progress(
    done: SupportsIndex, total: SupportsIndex | None = None, note: str | Promise = ""
) -> None:
    """Show a bar on the job's page and in the running list.

    It only notes the values in memory, so call it as often as you like. The worker stores the
    latest once a second, on its own connection. Outside Deck's worker it only checks them.

    `done` may pass `total`: rows that appear after they were counted must not fail an export.
    """
    if type(done) is not int or not 0 <= done <= LARGEST:
        done = _count(done, "done")
    if total is not None and (type(total) is not int or not 0 <= total <= LARGEST):
        total = _count(total, "total")
    if not isinstance(note, str | Promise):
        raise TypeError(f"report_progress takes text as `note`, not {type(note).__name__}.")
    if (run := current_run.get(None)) is not None:
        run.progress = (done, total, str(note))


def _count(value: SupportsIndex, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(
            f"report_progress takes a whole number as `{name}`, not {type(value).__name__}."
        )
    if not 0 <= (number := index(value)) <= LARGEST:
        fault = "negative" if number < 0 else f"over {LARGEST:,}"
        raise ValueError(f"report_progress's `{name}` must not be {fault}.")
    return number
