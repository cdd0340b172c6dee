"""What the overview and a queue's page show besides the queue's state."""

from typing import Any, Literal

from ninja import Router

from queues.api import auth, fields
from queues.api.control import unknown_names
from queues.api.control.task_queues import figure
from queues.api.requests import Request
from queues.reports import charts, verdict
from queues.reports.culprits import verdict_with_tasks
from queues.reports.holds import holds_in
from queues.reports.narrow import narrow_in_words, narrow_states
from queues.reports.queue_state import QueueState
from queues.reports.queues import overview_under, queue_state
from queues.reports.recent import recent
from queues.reports.schedules import overdue_in_words
from queues.reports.tasks import TaskRow, breakdown

router = Router(tags=["Queues"], auth=auth.VIEWER)

PeriodName: Any = Literal[*charts.PERIODS]


@router.get("/verdict")
def read_verdict(request: Request) -> dict[str, Any]:
    """What needs attention, and why. With no `findings`, nothing does."""
    principal, target = request.auth.principal, request.auth.target()
    holds = holds_in(principal, [target.namespace])
    read = overview_under(principal, holds, target.namespace)
    narrow = narrow_states(principal, holds, target.namespace)
    found = verdict.findings_by_queue(read.queues, recent(principal, target, read.at))
    clauses = verdict_with_tasks(principal, read, found, narrow)
    findings = [_finding(one.finding, str(one), one.queues, one.task) for one in clauses]
    if sentence := narrow_in_words(narrow.values(), read.queues):
        findings.append(_finding("task-or-group", sentence, []))
    if sentence := overdue_in_words(principal, target.namespace):
        findings.append(_finding("schedule", sentence, []))
    return {
        "namespace": target.namespace,
        "findings": findings,
        "sweep_is_late": read.sweep_is_late,
        "server_time": read.at,
    }


def _finding(kind: str, sentence: str, queues: list[str], task: str = "") -> dict[str, Any]:
    return {"kind": kind, "task_queues": queues, "task": task or None, "sentence": sentence}


@router.get("/task-counts")
def count_by_task(request: Request, queue: fields.QueueName) -> dict[str, Any]:
    """A queue's busiest tasks, and the groups with the most jobs waiting."""
    state = queue_state(request.auth.principal, request.auth.target(queue))
    found = breakdown(request.auth.principal, state)
    return _about(request, state) | {
        "tasks": list(map(_task, found.tasks)),
        "tasks_not_shown": found.tasks_not_shown,
        "groups": [group._asdict() for group in found.groups],
        "groups_not_shown": figure(found.groups_not_shown),
    }


@router.get("/history")
def read_history(
    request: Request, queue: fields.QueueName, period: PeriodName = "1h"
) -> dict[str, Any]:
    """The figures of a queue's charts, oldest first. Null is unknown."""
    principal = request.auth.principal
    state = queue_state(principal, request.auth.target(queue))
    found = charts.history(principal, state.target, charts.PERIODS[period], state.gated_engines)
    shown = ("start", "finished", "failed", "waiting", "wait_seconds")
    return _about(request, state) | {
        "bucket_seconds": int(found.period.bucket.total_seconds()),
        "buckets": [{name: getattr(bucket, name) for name in shown} for bucket in found.buckets],
        "paused": [{"start": start, "end": end} for start, end in found.paused],
    }


def _about(request: Request, state: QueueState) -> dict[str, Any]:
    return {
        "namespace": state.namespace,
        "task_queue": state.name,
        "unknown_name": unknown_names.about(request, state),
        "server_time": state.at,
    }


def _task(task: TaskRow) -> dict[str, Any]:
    states = ("waiting", "running", "scheduled", "failed")
    return {
        "task": None if task.is_rest else task.name,
        "gated": task.gated,
        **{state: figure(getattr(task, state)) for state in states},
        "recent_successes": task.successes if task.attempts_known else None,
        "recent_failures": task.failures if task.attempts_known else None,
        "mean_seconds": task.mean_seconds,
    }
