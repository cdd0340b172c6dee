"""A repair in words."""

from queues.models import Repair, State
from queues.wording.parts import counted

TITLES = {
    "retry": "Retry {}",
    "edit": "Edit and retry {}",
    "run_now": "Run {} now",
    "cancel": "Cancel {}",
    "purge": "Purge {}",
}
OUTCOMES = {
    "retry": "Retried {}.",
    "edit": "Edited and retried {}.",
    "run_now": "Made {} due now.",
    "cancel": "Cancelled {}.",
    "purge": "Purged {}.",
}
UNCONFIRMED = "This has not been confirmed, and nothing was changed."


def _jobs(repair: Repair, count: int) -> str:
    return f"job {repair.job_id}" if repair.job_id and count else counted(count, "job")


def title(repair: Repair) -> str:
    return TITLES[repair.action].format(_jobs(repair, repair.total))


def outcome(repair: Repair) -> str:
    if repair.status == Repair.Status.PREVIEW:
        return UNCONFIRMED
    done = OUTCOMES[repair.action]
    if running := repair.states.get(State.RUNNING):
        done = "Asked {} to stop." if running == repair.total else "Cancelled {}, or asked to stop."
    said = [done.format(_jobs(repair, repair.done))]
    if repair.skipped:
        bulk_edit = repair.action == Repair.Action.EDIT and not repair.job_id
        too_large = ", or that the edit would make too large" if bulk_edit else ""
        said.append(f"Skipped {repair.skipped:,} that changed after the preview{too_large}.")
    if repair.status == Repair.Status.STOPPED:
        said.append(f"Left {repair.untouched:,} untouched.")
    return " ".join(said)
