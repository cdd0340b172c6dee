"""Renews and ends an HTTP worker's attempts, for the single routes and the batch routes alike.

Each function answers every item in its place. An item that is a refusal already stays one.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from queues.api import fields
from queues.api.refusals import Refusal
from queues.api.requests import Caller
from queues.controls import breaker
from queues.db.queries import to_json
from queues.dispatch import finish, workers
from queues.models import State
from queues.reports import http_jobs

JOB_ID = re.compile(r"[0-9]{1,18}")
ATTEMPT_ID = re.compile(r"([0-9]{1,18})-([0-9]{1,9})")
RECORDED_AS = {"completed": [State.SUCCEEDED], "failed": [State.FAILED, State.SCHEDULED]}

Answer = dict[str, Any] | Refusal


def attempt_id(job_id: int, attempt: int) -> str:
    return f"{job_id}-{attempt}"


def _any_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value)


# Refusing a failure over its wording would strand the lease, so anything is taken.
FailureText = Annotated[
    Any, BeforeValidator(_any_text), Field(json_schema_extra={"type": "string"})
]
Result = Annotated[Any, Field(description="Any JSON, or an Avro envelope.")]


class Failure(fields.Body):
    message: FailureText = ""
    type: FailureText = ""
    class_name: FailureText = Field("", alias="class")
    stack_trace: FailureText = ""
    non_retryable: bool | None = None


class TaskIds(fields.Body):
    task_id: fields.Name
    activity_attempt_id: fields.Name


class TaskOutcome(TaskIds):
    outcome: Annotated[Literal["completed", "failed"], BeforeValidator(fields.trimmed)]
    result: Result = None
    failure: Failure | None = None

    @model_validator(mode="after")
    def _failure_fits(self) -> Self:
        if (self.outcome == "failed") != (self.failure is not None):
            raise ValueError("must have a failure if its outcome is 'failed', and only then")
        return self


class Attempt(NamedTuple):
    job_id: int
    number: int
    latest: http_jobs.LatestAttempt
    ids: dict[str, str]

    @property
    def is_running(self) -> bool:
        """If not, it never will be again, since numbers are not reused."""
        return self.number == self.latest.attempt and self.latest.state == State.RUNNING


def renew(
    caller: Caller, owner: str, items: Sequence[TaskIds | Refusal], *, progress: bool
) -> list[Answer]:
    """`progress` makes it a heartbeat, which restarts the heartbeat deadline too."""
    found = list(_find(caller, owner, items))
    attempts = [one for one in found if isinstance(one, Attempt)]
    if progress and attempts:
        workers.touch(caller.namespace, owner)
    running = {one.job_id: one.number for one in attempts if one.is_running}
    renewed = finish.heartbeat(running.items(), progress=progress) if running else {}
    for job_id, renewal in renewed.items():
        if renewal.stop == "cancelled":
            finish.note_cancel_told(job_id, running[job_id])
    return [
        _renewal(one, owner, renewed.get(one.job_id) if one.is_running else None, progress)
        if isinstance(one, Attempt)
        else one
        for one in found
    ]


def report(caller: Caller, owner: str, items: Sequence[TaskOutcome | Refusal]) -> list[Answer]:
    """`items` are in the order that they ended. Of two for one attempt, the first counts."""
    found = list(zip(items, _find(caller, owner, items), strict=True))
    places: dict[int, int] = {}  # Of the item that counts, for each job.
    ended = []
    for place, (item, one) in enumerate(found):
        if isinstance(item, Refusal) or isinstance(one, Refusal):
            continue
        if one.is_running and places.setdefault(one.job_id, place) == place:
            ended.append(((one.latest.queue, one.latest.task), _report(one, item)))
    finish.mark_overtaken(ended)
    states = finish.finish([report for _, report in ended], breaker.judge)

    answers: list[Answer] = []
    for place, (item, one) in enumerate(found):
        if isinstance(one, Refusal):
            answers.append(one)
        elif isinstance(item, TaskOutcome):
            state = states.get(one.job_id)
            recorded = places.get(one.job_id) == place and state in RECORDED_AS[item.outcome]
            answers.append(_outcome(one, state, item.outcome, recorded=recorded))
    return answers


def _find(
    caller: Caller, owner: str, items: Sequence[TaskIds | Refusal]
) -> Iterator[Attempt | Refusal]:
    job_ids = {
        item.task_id: int(item.task_id)
        for item in items
        if isinstance(item, TaskIds) and JOB_ID.fullmatch(item.task_id)
    }
    latest = http_jobs.latest_attempts(caller.principal, caller.namespace, set(job_ids.values()))
    for item in items:
        if isinstance(item, Refusal):
            yield item
        else:
            yield _attempt(item, owner, latest.get(job_ids.get(item.task_id, -1)))


def _attempt(
    item: TaskIds, owner: str, latest: http_jobs.LatestAttempt | None
) -> Attempt | Refusal:
    ids = {"task_id": item.task_id, "activity_attempt_id": item.activity_attempt_id}
    if latest is None:
        return Refusal(404, "task_not_found", "There is no such task in this namespace.", **ids)
    parts = ATTEMPT_ID.fullmatch(item.activity_attempt_id)
    if parts and int(parts[1]) != latest.id:
        return Refusal(409, "task_mismatch", "That attempt belongs to another task.", **ids)
    if not parts or not 1 <= int(parts[2]) <= latest.attempt:
        return Refusal(404, "attempt_not_found", "The task has no such attempt.", **ids)
    if int(parts[2]) == latest.attempt and latest.worker not in (None, owner):
        message = "Another worker has leased this attempt."
        return Refusal(409, "lease_owner_mismatch", message, lease_owner=latest.worker, **ids)
    return Attempt(latest.id, int(parts[2]), latest, ids)


def _renewal(
    attempt: Attempt, owner: str, renewal: finish.Renewal | None, progress: bool
) -> dict[str, Any]:
    reason = "attempt_closed"
    if renewal and renewal.stop:
        reason = "run_cancelled" if renewal.stop == "cancelled" else f"{renewal.stop}_timeout"
    can_continue = bool(renewal and not renewal.stop)
    answer = {
        **attempt.ids,
        "lease_owner": owner,
        "can_continue": can_continue,
        # For a missed deadline too: the worker then reports, which frees the slot at once.
        "cancel_requested": bool(renewal and renewal.stop),
        "reason": None if can_continue else reason,
        "lease_expires_at": renewal.expires_at if renewal else None,
        "server_time": renewal.renewed_at if renewal else None,
        "heartbeat_recorded": progress and can_continue,
    }
    if progress:
        return answer | {"last_heartbeat_at": answer["server_time"]}
    return answer | {
        "lease_renewed": can_continue,
        "attempt_number": attempt.latest.spent,
        "activity_execution_id": attempt.ids["task_id"],
        "workflow_task_id": attempt.ids["task_id"],
        "workflow_instance_id": attempt.latest.reference,
        "workflow_run_id": attempt.ids["task_id"],
    }


def _report(attempt: Attempt, item: TaskOutcome) -> finish.Report:
    if (failure := item.failure) is None:
        return {"id": attempt.job_id, "attempt": attempt.number, "result": to_json(item.result)}
    never = json.loads(attempt.latest.options_json or "{}").get("non_retryable_error_types", [])
    kind = failure.type.strip() or failure.class_name.strip() or "failure"
    return {
        "id": attempt.job_id,
        "attempt": attempt.number,
        "error": finish.error(kind, failure.message, failure.stack_trace),
        "final": bool(failure.non_retryable) or kind in never or failure.class_name in never,
    }


def _outcome(attempt: Attempt, state: State | None, outcome: str, *, recorded: bool) -> Answer:
    answer = {**attempt.ids, "outcome": outcome, "recorded": recorded, "next_task_id": None}
    if recorded:
        return answer | {"reason": None}
    if (state or attempt.latest.state) == State.CANCELLED:
        answer["outcome"] = "ignored"
        return Refusal(409, "run_cancelled", "The job was cancelled.", **answer)
    message = "This attempt is over: it was reported already, or a deadline or its lease passed."
    return Refusal(409, "stale_attempt", message, **answer)
