"""Carries out a confirmed change once, however often it is sent."""

from collections.abc import Callable
from typing import Any

from queues.db.transactions import short_transaction
from queues.models import Confirmation


def once(key: str, values: str, act: Callable[[], dict[str, Any]]) -> tuple[dict[str, Any], bool]:
    """The outcome of the first `act` under `key`, and whether that had the same `values`.

    If `act` raises, nothing is changed or remembered.
    """
    with short_transaction():
        # The insert waits for a copy that is being carried out just now.
        mine = Confirmation(key=key, values_digest=values)
        Confirmation.objects.bulk_create([mine], ignore_conflicts=True)
        stored = Confirmation.objects.filter(key=key)
        if (first := stored.get()).outcome is None:
            first.outcome = act()
            stored.update(outcome=first.outcome)
    return first.outcome, first.values_digest == values
