"""How attempts have ended in Celery and RQ, on queues that have a breaker or are on trial.

Deck counts distinct jobs, so a report that is repeated miscounts nothing.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from queues.db.queries import rows, to_json
from queues.db.transactions import commit_at_once

WATCHED = """
    SELECT name, breaker, on_trial FROM "Queues"
    WHERE namespace = %s AND name = ANY (%s) AND (breaker IS NOT NULL OR on_trial)
"""
NOTE = """
    SELECT deck_note_attempts(%(namespace)s, jsonb_agg(one || jsonb_build_object(
        'began_at', statement_timestamp() - (one ->> 'began_seconds_ago')::float8 * interval '1 s'
    ))) FROM jsonb_array_elements(%(ended)s) one
"""


class Ended(NamedTuple):
    queue: str
    job: str
    began_seconds_ago: float
    error_type: str | None  # None for a success.


def watched(namespace: str, queues: Collection[str]) -> dict[str, dict[str, Any]]:
    """The queues whose attempts a gate should report."""
    found = rows(WATCHED, [namespace, list(queues)])
    return {name: {"failures": failures, "on_trial": trial} for name, failures, trial in found}


def note(namespace: str, attempts: Sequence[Ended]) -> None:
    """In the order in which they ended."""
    ended = to_json([one._asdict() for one in attempts])
    commit_at_once(NOTE, {"namespace": namespace, "ended": ended})
