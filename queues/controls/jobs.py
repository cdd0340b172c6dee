"""Actions on one job, for callers who need no preview."""

from enum import StrEnum

from queues import audit, names
from queues.access import Permission, Principal
from queues.db.queries import now
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.errors import NotFound
from queues.models import FinishedJob, Job, State
from queues.repairs import job_actions


class CancelOutcome(StrEnum):
    CANCELLED = "cancelled"
    ASKED_TO_STOP = "asked_to_stop"
    ALREADY_FINISHED = "already_finished"


def cancel_job(
    principal: Principal, namespace: str, job_id: int, reason: str = ""
) -> CancelOutcome:
    """Cancel the job in whatever state it is. Asking again changes and audits nothing."""
    namespace = names.namespace(namespace)
    principal.require(Permission.CONTROL, namespace)
    reason = names.reason(reason)
    match = {"namespace": namespace, "id": job_id}
    live = (
        Job.objects.filter(**match)
        .select_for_update()
        .values_list("id", "queue", "attempt", "state", named=True)
    )
    with short_transaction():
        job = live.first()
        if job is None and FinishedJob.objects.filter(**match).exists():
            return CancelOutcome.ALREADY_FINISHED
        # A retry may have moved it back between those two looks.
        if (job := job or live.first()) is None:
            raise NotFound(f"There is no job {job_id} in this namespace.")
        if job_actions.cancel(namespace, [job_actions.Seen(job.id, job.attempt, job.state)]):
            audit.record(
                principal,
                audit.Action.CANCEL,
                Target(namespace, job.queue),
                now(),
                subject=str(job.id),
                after={"count": 1},
                reason=reason,
            )
    return CancelOutcome.ASKED_TO_STOP if job.state == State.RUNNING else CancelOutcome.CANCELLED
