"""Stores how far running tasks say that they are."""

from collections.abc import Mapping

from queues import names
from queues.db.queries import to_json
from queues.db.transactions import commit_privately

LONGEST_NOTE = 200

Reported = tuple[int, int | None, str]  # Done, total and note.

# It locks no job. The attempt is part of the key, so a worker that lost its lease writes only a row
# that nobody reads.
SAVE = """
    INSERT INTO deck_job_progress (job_id, attempt, done, total, note, changed_at)
    SELECT *, statement_timestamp() FROM json_to_recordset(%(reported)s)
        AS r (job_id bigint, attempt integer, done bigint, total bigint, note text)
    ON CONFLICT (job_id, attempt) DO UPDATE SET
        done = excluded.done, total = excluded.total, note = excluded.note,
        changed_at = excluded.changed_at
"""


def save(reported: Mapping[tuple[int, int], Reported]) -> None:
    """`reported` is by job and attempt."""
    records = [
        {"job_id": job_id, "attempt": attempt, "done": done, "total": total, "note": _cut(note)}
        for (job_id, attempt), (done, total, note) in reported.items()
    ]
    commit_privately(SAVE, {"reported": to_json(records)})


def _cut(note: str) -> str:
    """Never refused: a long file name in a note must not fail its job."""
    note = note.strip()
    return names.storable(note if len(note) <= LONGEST_NOTE else f"{note[: LONGEST_NOTE - 1]}…")
