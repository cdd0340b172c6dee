"""Deck's own routes, for a worker that leases, renews and reports many jobs in each request."""

from typing import Annotated, Any

from ninja import Router
from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from queues.api import auth, fields, refusals
from queues.api.refusals import Refusal
from queues.api.requests import LARGEST_BODY, Request
from queues.api.worker import attempts, polls

router = Router(tags=["Workers, in batches"], auth=auth.WORKER)

MOST_TASKS = 100
MOST_INPUT_BYTES = LARGEST_BODY


def _valid_or_refused(item: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(item)
    except ValidationError as error:
        return refusals.invalid_schema(
            [
                {**problem, "loc": ("item", *(problem["loc"] or ["task"]))}
                for problem in error.errors()
            ]
        )


# A bad item becomes a `Refusal` in its place, so that the others are still served.
BY_ITSELF = WrapValidator(_valid_or_refused)


class BatchPoll(polls.PollRequest):
    max_tasks: Annotated[int, Field(ge=1, le=MOST_TASKS), fields.WHOLE]


class BatchLeases(fields.Body):
    lease_owner: fields.Name
    tasks: list[Annotated[attempts.TaskIds, BY_ITSELF]] = Field(max_length=MOST_TASKS)


class BatchReport(fields.Body):
    lease_owner: fields.Name
    tasks: list[Annotated[attempts.TaskOutcome, BY_ITSELF]] = Field(max_length=MOST_TASKS)


@router.post("/worker/batch/poll")
def poll_batch(request: Request, body: BatchPoll) -> dict[str, Any]:
    """Lease up to `max_tasks` jobs, as `tasks`. It waits only while there are none.

    Their inputs take at most 2 MiB together, unless there is only one. Repeating a
    `poll_request_id` returns those of its leases that are still running.
    """
    tasks, answer = polls.lease(request, body, body.max_tasks, MOST_INPUT_BYTES, tasks=[])
    return {"tasks": tasks, **answer}


@router.post("/worker/batch/report")
def report_batch(request: Request, body: BatchReport) -> dict[str, Any]:
    """Complete or fail each of `tasks`. List them in the order that they ended.

    `answers` has, in the same order, what `complete` or `fail` would answer, with its `status`.
    """
    return _listed(attempts.report(request.auth, body.lease_owner, body.tasks))


@router.post("/worker/batch/heartbeat")
def heartbeat_batch(request: Request, body: BatchLeases) -> dict[str, Any]:
    """`answers` has what `heartbeat` would answer for each of `tasks`, with its `status`."""
    return _listed(attempts.renew(request.auth, body.lease_owner, body.tasks, progress=True))


@router.post("/worker/batch/renew-lease")
def renew_batch(request: Request, body: BatchLeases) -> dict[str, Any]:
    """`answers` has what `renew-lease` would answer for each of `tasks`, with its `status`."""
    return _listed(attempts.renew(request.auth, body.lease_owner, body.tasks, progress=False))


def _listed(answers: list[attempts.Answer]) -> dict[str, Any]:
    return {
        "answers": [
            {"status": one.status, **one.body}
            if isinstance(one, Refusal)
            else {"status": 200, **one}
            for one in answers
        ]
    }
