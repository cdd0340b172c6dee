"""Acting on jobs: on many through a preview, as the page does, or on one in a single request."""

import hashlib
from typing import Annotated, Any

from ninja import Router
from pydantic import Field

from queues import errors
from queues.access import Permission
from queues.api import auth, fields
from queues.api.control import filters, unknown_names
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.controls import previews, repairs
from queues.db.queries import now, to_json
from queues.db.transactions import short_transaction
from queues.filters.jobs import FilterForm, state_in
from queues.models import Repair
from queues.repairs.batches import permission_for
from queues.reports import repairs as reports
from queues.reports.job_details import job_details
from queues.reports.queue_state import QueueState
from queues.reports.queues import overview_of
from queues.reports.repair_effects import depends_on, effects
from queues.reports.suggestions import near
from queues.wording import repairs as wording

router = Router(tags=["Repairs"], auth=auth.OPERATOR)

NO_SWEEP = "No process has run the sweep lately, so the rest waits. Start a worker."

JobFilter: Any = filters.schema("JobFilter", FilterForm, state=(str, ...))
JobIds = Annotated[list[fields.Number], Field(max_length=previews.MOST_TICKED)]


class Preview(fields.Body, extra="forbid"):
    """A filter that was put beside `filter`, and ignored, would match more jobs."""

    action: Repair.Action
    job_ids: JobIds | None = None
    filter: JobFilter | None = None


class Reasoned(fields.Body):
    reason: fields.Reason = None


class Edit(Reasoned):
    arguments: str = Field(description="A JSON text, which replaces the job's arguments.")


class Confirm(Reasoned):
    seen: fields.OptionalName = Field(None, description="The preview's. 409 if it is out of date.")
    typed_name: str = Field("", description="For a purge: the preview's `typed_name`.")
    arguments: str = Field("", description="For an edit: a JSON text.")
    remove: str = Field("", description="For an edit of several: keywords, with commas between.")


@router.post("/repairs", response={201: dict[str, Any]})
def preview_repair(request: Request, body: Preview) -> dict[str, Any]:
    """Fix which jobs an action would touch, by `job_ids` or `filter`. No job changes yet.

    A purge needs an admin.
    """
    caller, queue, wanted = request.auth, None, None
    auth.require(request, permission_for(body.action))
    if (body.job_ids is None) == (body.filter is None):
        raise errors.Invalid("filter", "Give job_ids or a filter, but not both.")
    if body.job_ids == []:
        raise errors.Invalid("job_ids", "The list of job ids is empty.")
    try:
        if body.filter is None:
            ids = body.job_ids or []
            repair = previews.preview_jobs(caller.principal, body.action, caller.namespace, ids)
        else:
            given = body.filter.model_dump(exclude_unset=True)
            given = filters.checked(given, JobFilter.model_fields)
            wanted = filters.jobs_wanted(request, given, state_in(given))
            queue = wanted.target.queue
            repair = previews.preview_matching(caller.principal, body.action, wanted)
    except errors.Conflict as error:
        unknown = unknown_names.about(request, caller.target(queue))
        said = f"{error} {unknown['message']}" if unknown else str(error)
        if wanted:
            said = " ".join([said, *map(str, near(caller.principal, wanted))])
        raise Refusal(409, "no_jobs", said, unknown_name=unknown) from None
    return _described(request, repair)


@router.get("/repairs", auth=auth.VIEWER)
def list_repairs(request: Request) -> dict[str, Any]:
    """Those that are under way."""
    running = reports.running_repairs(request.auth.principal, request.auth.namespace)
    return {
        "namespace": request.auth.namespace,
        "repairs": [_shown(request, repair) for repair in running],
    }


@router.get("/repairs/{repair_id}", auth=auth.VIEWER)
def describe_repair(request: Request, repair_id: fields.Id) -> dict[str, Any]:
    """Its progress. It has ended when `status` is `done` or `stopped`."""
    caller = request.auth
    return _described(request, reports.repair(caller.principal, caller.namespace, repair_id))


@router.post("/repairs/{repair_id}/confirm")
def confirm_repair(request: Request, repair_id: fields.Id, body: Confirm) -> dict[str, Any]:
    """Do the first batch, and leave the rest to Deck. Confirming again changes nothing."""
    principal, namespace = request.auth.principal, request.auth.namespace
    repair = reports.repair(principal, namespace, repair_id)
    auth.require(request, permission_for(repair.action))
    if (body.arguments or body.remove) and repair.action != Repair.Action.EDIT:
        raise errors.Invalid("arguments", "Only the action edit changes arguments.")
    checked = body.seen and repair.is_open(now())
    if checked and body.seen != _seen(repair, _queues(request, repair)):
        message = (
            "A hold, a limit or the workers of these queues changed after the preview, "
            "so nothing was done."
        )
        raise Refusal(409, "changed", message)
    repair = repairs.confirm(
        principal,
        namespace,
        repair_id,
        reason=body.reason or "",
        typed_name=body.typed_name,
        arguments=body.arguments,
        remove=body.remove,
    )
    return _shown(request, repair)


@router.post("/repairs/{repair_id}/stop")
def stop_repair(request: Request, repair_id: fields.Id) -> dict[str, Any]:
    """Once this returns, a repair that was under way touches no further job."""
    return _shown(request, repairs.stop(request.auth.principal, request.auth.namespace, repair_id))


@router.post("/jobs/{job_id}/retry")
def retry_job(request: Request, job_id: fields.Id, body: Reasoned) -> dict[str, Any]:
    """A failed or cancelled job waits again, with all of its attempts."""
    return _at_once(request, Repair.Action.RETRY, job_id, body)


@router.post("/jobs/{job_id}/edit")
def edit_job(request: Request, job_id: fields.Id, body: Edit) -> dict[str, Any]:
    """Retry a failed or cancelled job with other arguments. The old ones are not kept."""
    return _at_once(request, Repair.Action.EDIT, job_id, body, body.arguments)


@router.post("/jobs/{job_id}/run-now")
def run_job_now(request: Request, job_id: fields.Id, body: Reasoned) -> dict[str, Any]:
    """A scheduled job becomes due. Holds and limits still decide when it starts."""
    return _at_once(request, Repair.Action.RUN_NOW, job_id, body)


@router.post("/jobs/{job_id}/cancel")
def cancel_job(request: Request, job_id: fields.Id, body: Reasoned) -> dict[str, Any]:
    """A running job is only asked to stop."""
    return _at_once(request, Repair.Action.CANCEL, job_id, body)


@router.post("/jobs/{job_id}/purge", auth=auth.Token(Permission.PURGE))
def purge_job(request: Request, job_id: fields.Id, body: Reasoned) -> dict[str, Any]:
    """Delete a finished job for good."""
    return _at_once(request, Repair.Action.PURGE, job_id, body)


def _at_once(
    request: Request, action: Repair.Action, job_id: int, body: Reasoned, arguments: str = ""
) -> dict[str, Any]:
    principal, namespace = request.auth.principal, request.auth.namespace
    job_details(principal, namespace, job_id)  # So that a missing job is 404, and not 409.
    with short_transaction():  # A refusal leaves no preview behind.
        repair = previews.preview_jobs(principal, action, namespace, [job_id])
        repair = repairs.confirm(
            principal,
            namespace,
            repair.id,
            reason=body.reason or "",
            typed_name=repair.target_name,
            arguments=arguments,
        )
        if not repair.done:
            raise errors.Conflict(f"Job {job_id} changed just now, so it was left alone.")
    return _shown(request, repair)


def _queues(request: Request, repair: Repair) -> list[QueueState]:
    return overview_of(request.auth.principal, request.auth.target(repair.queue)).queues


def _seen(repair: Repair, queues: list[QueueState]) -> str:
    state = depends_on(repair, queues)
    return hashlib.sha256(to_json(state).encode()).hexdigest()[:16]


def _described(request: Request, repair: Repair) -> dict[str, Any]:
    """With what confirming would do, for those who could confirm it."""
    principal, shown = request.auth.principal, _shown(request, repair)
    if repair.is_open(now()) and principal.may(permission_for(repair.action), repair.namespace):
        queues = _queues(request, repair)
        shown["effects"] = ["".join(parts) for parts in effects(principal, repair, queues)]
        shown["seen"] = _seen(repair, queues)
    if repair.status == Repair.Status.RUNNING:
        read = overview_of(principal, request.auth.target(min(repair.queues)))
        shown["warning"] = NO_SWEEP if read.sweep_is_late else None
    return shown


def _shown(request: Request, repair: Repair) -> dict[str, Any]:
    unconfirmed = repair.status == Repair.Status.PREVIEW
    inspectable = request.auth.principal.may(Permission.INSPECT, repair.namespace)
    return {
        "namespace": repair.namespace,
        "id": repair.id,
        "action": repair.action,
        "status": repair.status,
        "title": wording.title(repair),
        "message": wording.outcome(repair),
        "selection": repair.selection,
        "shortfall": repair.shortfall or None,
        "warning": None,
        "task_queues": repair.queues,
        "states": repair.states,
        "total": repair.total,
        "done": repair.done,
        "skipped": repair.skipped,
        "untouched": repair.untouched,
        "typed_name": repair.target_name if repair.action == Repair.Action.PURGE else None,
        "reason": (inspectable and repair.reason) or None,
        "expires_at": repair.expires_at if unconfirmed else None,
        "confirmed_at": repair.confirmed_at,
        "confirmed_by": repair.confirmed_by,
        "ended_at": repair.ended_at,
        "stopped_by": repair.stopped_by,
    }
