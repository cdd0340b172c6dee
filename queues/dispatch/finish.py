"""What a worker says about its leases. Each call names the job and the attempt."""

from collections.abc import Iterable
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple, NotRequired, TypedDict

from queues import conf, names
from queues.dispatch.database import commit_at_once, rows, to_json
from queues.models import State

LONGEST_MESSAGE = 2000
LONGEST_TRACEBACK = 16_000


class Error(TypedDict):
    type: str
    message: str
    traceback: str


class Report(TypedDict):
    id: int
    attempt: int
    result: NotRequired[str]  # JSON text.
    error: NotRequired[Error]
    final: NotRequired[bool]  # Do not retry this error.
    ago: NotRequired[float]  # Seconds since it ended, so a late report is judged by its own time.
    unleased: NotRequired[bool]  # The job is cancelled or overdue, and no worker has it.


class Renewal(NamedTuple):
    stop: str | None  # "cancelled", or the name of the deadline that passed.
    expires_at: datetime
    renewed_at: datetime


def error(kind: str, message: str, traceback: str = "") -> Error:
    """Cut and cleaned, so that no error's text can keep it from being recorded."""
    if len(traceback) > LONGEST_TRACEBACK:
        half = LONGEST_TRACEBACK // 2
        traceback = f"{traceback[:half]}\n[...]\n{traceback[-half:]}"
    return {
        "type": names.storable(kind[: names.LONGEST_NAME]),
        "message": names.storable(message[:LONGEST_MESSAGE]),
        "traceback": names.storable(traceback),
    }


def _in_lock_order(reports: Iterable[Report]) -> dict[str, str]:
    return {"reports": to_json(sorted(reports, key=itemgetter("id")))}


FINISH = "SELECT * FROM deck_finish(%(reports)s)"


def finish(reports: Iterable[Report]) -> dict[int, State]:
    """Each job's new state. A report for an attempt that is over is refused, and left out."""
    [accepted] = commit_at_once(FINISH, _in_lock_order(reports))
    return dict(accepted)


def finish_locked(reports: Iterable[Report]) -> dict[int, State]:
    """`finish`, inside a transaction that has locked these jobs."""
    return dict(rows(FINISH, _in_lock_order(reports)))


def heartbeat(attempts: Iterable[tuple[int, int]], *, progress: bool = False) -> dict[int, Renewal]:
    """Renew these (job, attempt) leases. One that is left out of the answer has been lost.

    `progress` says that the task itself is alive, and restarts its heartbeat deadline.
    """
    [renewed] = commit_at_once(
        "SELECT * FROM deck_heartbeat(%(reports)s, %(progress)s, %(timeout)s)",
        {
            **_in_lock_order({"id": job_id, "attempt": attempt} for job_id, attempt in attempts),
            "progress": progress,
            "timeout": conf.zombie_timeout(),
        },
    )
    return {row[0]: Renewal(*row[1:]) for row in renewed}
