"""What a worker says about its leases. Each call names the job and the attempt."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from itertools import chain
from operator import itemgetter
from typing import NamedTuple, NotRequired, TypedDict

from queues import conf, names
from queues.db.queries import Row, private_rows, to_array, to_json
from queues.db.transactions import commit_at_once, commit_privately
from queues.models import Job, State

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
    stopped: NotRequired[bool]  # The task saw a request to stop, so it may have returned early.
    ago: NotRequired[float]  # Seconds since it ended, so a late report is judged by its own time.
    unleased: NotRequired[bool]  # The job is cancelled or overdue, and no worker has it.
    snooze: NotRequired[float]  # It is due again in so many seconds, and its attempt is not spent.
    unbegun: NotRequired[bool]  # Its code never began, so it goes back as if never claimed.
    alone: NotRequired[bool]  # If this error is retried, the job runs alone in a process from then.
    overtaken: NotRequired[bool]  # Its task has succeeded since, so this is in no run of failures.


class Renewal(NamedTuple):
    stop: str | None  # "cancelled", or the name of the deadline that passed.
    will_retry: bool  # If this attempt fails, or is stopped for that reason.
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


NOTED = "current_setting('deck.judge', true) = 'on'"  # See deck_note_attempts.
FINISH = f"SELECT *, {NOTED} FROM deck_finish(%(reports)s)"
SUCCEED = f"SELECT *, {NOTED} FROM deck_move_to_history(%(ids)s, %(attempts)s, %(results)s, NULL)"
HEARTBEAT = """
    SELECT job_id, stop, deck_will_retry_job(job_id, stop), expires_at, renewed_at
    FROM deck_heartbeat(%(ids)s, %(attempts)s, %(progress)s, %(timeout)s)
"""
PLAIN_SUCCESS = {"id", "attempt", "result"}


def finish(reports: Iterable[Report], judge: Callable[[], None] | None = None) -> dict[int, State]:
    """Each job's new state. A report for an attempt that is over is refused, and left out.

    `judge` is called after the commit, if a breaker or a trial has news. The sweep judges too.
    """
    reports = sorted(reports, key=itemgetter("id", "attempt"))
    moved = _succeed([report for report in reports if report.keys() == PLAIN_SUCCESS])
    accepted = dict.fromkeys(chain.from_iterable(ids for ids, _ in moved), State.SUCCEEDED)
    judged = []
    # Judging takes a transaction of its own, so that each locks its jobs in id order.
    if to_judge := [report for report in reports if report["id"] not in accepted]:
        judged = commit_privately(FINISH, _in_lock_order(to_judge))
        accepted.update(row[:2] for row in judged)
    if judge and any(row[-1] for row in chain(moved, judged)):
        judge()
    return accepted


def mark_overtaken(ended: Sequence[tuple[Hashable, Report]]) -> None:
    """`finish` stores successes first, which would make all of a batch's failures look like a run.

    `ended` is in the order of ending. With each report goes what names its queue and task.
    """
    succeeded = set()
    for task, report in reversed(ended):
        if "result" in report:
            succeeded.add(task)
        elif "error" in report and task in succeeded:
            report["overtaken"] = True


def _succeed(reports: list[Report]) -> list[Row]:
    if not reports:
        return []
    return commit_privately(
        SUCCEED,
        {
            "ids": to_array([report["id"] for report in reports]),
            "attempts": to_array([report["attempt"] for report in reports]),
            "results": to_json([report["result"] for report in reports]),
        },
    )


def finish_locked(reports: Iterable[Report]) -> dict[int, State]:
    """`finish`, inside a transaction that has locked these jobs."""
    return dict(row[:2] for row in private_rows(FINISH, _in_lock_order(reports)))


def heartbeat(attempts: Iterable[tuple[int, int]], *, progress: bool = False) -> dict[int, Renewal]:
    """Renew these (job, attempt) leases. One that is left out of the answer has been lost.

    `progress` says that the task itself is alive, and restarts its heartbeat deadline.
    """
    leased = sorted(attempts)
    [renewed] = commit_at_once(
        HEARTBEAT,
        {
            "ids": to_array([job_id for job_id, _ in leased]),
            "attempts": to_array([attempt for _, attempt in leased]),
            "progress": progress,
            "timeout": conf.zombie_timeout(),
        },
    )
    return {row[0]: Renewal(*row[1:]) for row in renewed}


def note_cancel_told(job_id: int, attempt: int) -> None:
    """For a worker that cannot report `stopped`: from now on, its result may be an early one."""
    Job.objects.filter(id=job_id, attempt=attempt).update(cancel_told=True)
