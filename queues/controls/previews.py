"""The first half of a repair: store exactly which jobs it would touch. No job changes here."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta

from django.db.models import Func, IntegerField

from queues import names
from queues.access import Principal
from queues.db.queries import now, private_parameters
from queues.db.transactions import short_transaction
from queues.errors import Conflict, Invalid
from queues.models import Engine, FinishedJob, Job, Repair, RepairBatch
from queues.repairs import matching
from queues.repairs.batches import permission_for
from queues.repairs.job_actions import APPLIES_TO
from queues.repairs.matching import Filter, Match
from queues.wording.parts import target_name

MOST_JOBS = 250_000
MOST_READ = 2_000_000
MOST_SEARCHED = 500_000  # When their arguments are read too.
MOST_TICKED = 500
LIFETIME = timedelta(minutes=15)
BATCH_JOBS = 2000
BATCH_BYTES = 8 * 1024 * 1024


def preview_matching(principal: Principal, action: Repair.Action, wanted: Filter) -> Repair:
    wanted.require(principal, permission_for(action))
    if wanted.state not in APPLIES_TO[action]:
        raise Invalid("action", _applies_only(action))
    found = matching.find(wanted, MOST_JOBS, MOST_SEARCHED if wanted.argument else MOST_READ)
    notes = []
    if found.next and found.gave_up:
        read = "" if wanted.argument else f", after about {MOST_READ:,} jobs"
        notes.append(
            f"The search stopped at {_moment(found.next.at)}{read}. "
            "To reach those beyond, filter by time."
        )
    elif found.next:
        notes.append(
            f"More jobs match, but a preview covers at most {MOST_JOBS:,}. "
            "Repeat the action for the rest."
        )
    selection = _describe(wanted)
    namespace = wanted.target.namespace
    return _store(action, namespace, found.matches, selection, notes, searched=wanted.argument)


def preview_jobs(
    principal: Principal, action: Repair.Action, namespace: str, ids: Collection[int]
) -> Repair:
    namespace, ids = names.namespace(namespace), set(ids)
    principal.require(permission_for(action), namespace)
    if not 1 <= len(ids) <= MOST_TICKED:
        raise Invalid("jobs", f"Tick from 1 to {MOST_TICKED} jobs first.")
    size = Func("payload", function="octet_length", output_field=IntegerField())
    matches = [
        Match(*row)
        for model in (Job, FinishedJob)
        for row in model.objects.filter(namespace=namespace, id__in=ids).values_list(
            "id", "attempt", "state", "queue", "engine", size
        )
        if row[2] in APPLIES_TO[action]
    ]
    notes = []
    if left_out := len(ids) - len(matches):
        notes.append(f"{left_out:,} of {len(ids):,} left out. {_applies_only(action)}")
    one = min(ids) if len(ids) == 1 else None
    selection = f"job {one}" if one else "ticked jobs"
    return _store(action, namespace, matches, selection, notes, one)


def _store(
    action: Repair.Action,
    namespace: str,
    matches: list[Match],
    selection: str,
    notes: list[str],
    job_id: int | None = None,
    searched: str = "",
) -> Repair:
    # A job that moved during the search may have been seen twice.
    jobs = sorted({match.id: match for match in matches}.values())
    if action == Repair.Action.EDIT and job_id is None:
        everything, jobs = len(jobs), [job for job in jobs if job.engine == Engine.DJANGO]
        if left_out := everything - len(jobs):
            notes.append(f"{left_out:,} left out. HTTP jobs are edited one at a time.")
    if action == Repair.Action.CANCEL:
        stopping = Job.objects.filter(namespace=namespace, state="running", cancel_requested=True)
        asked = set(stopping.values_list("id", flat=True))
        everything, jobs = len(jobs), [job for job in jobs if job.id not in asked]
        if left_out := everything - len(jobs):
            notes.append(f"{left_out:,} left out: asked to stop already.")
    if not jobs:
        raise Conflict(" ".join(["No job was found for this action.", *notes]))
    batches = [[job[:3] for job in batch] for batch in _batches(jobs)]
    queues = Counter(job.queue for job in jobs)
    states = Counter(job.state for job in jobs)
    engines: dict[str, list[str]] = {}
    for queue, engine in sorted({(job.queue, job.engine) for job in jobs}):
        engines.setdefault(queue, []).append(engine)
    with short_transaction(), private_parameters():
        repair = Repair.objects.create(
            namespace=namespace,
            action=action,
            selection=selection,
            searched=searched,
            shortfall=" ".join(notes),
            queues=queues,
            states=states,
            engines=engines,
            job_id=job_id,
            total=len(jobs),
            expires_at=now() + LIFETIME,
        )
        RepairBatch.objects.bulk_create(
            (RepairBatch(repair=repair, jobs=batch) for batch in batches), batch_size=10
        )
    return repair


def _batches(jobs: list[Match]) -> Iterator[list[Match]]:
    batch: list[Match] = []
    size = 0
    for job in jobs:
        if len(batch) == BATCH_JOBS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(job)
        size += job.size
    yield batch


def _applies_only(action: Repair.Action) -> str:
    *others, last = APPLIES_TO[action]
    states = f"{', '.join(others)} or {last}" if others else last
    return f"{action.label} applies only to {states} jobs."


def _moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _describe(wanted: Filter) -> str:
    parts = [
        f"{wanted.state} jobs in {target_name(wanted.target.queue)}",
        wanted.task and f"task {wanted.task}",
        wanted.group and f"group {wanted.group}",
        wanted.error and f"error {wanted.error}",
        wanted.argument and "with a given value in their arguments",
        wanted.since and f"from {_moment(wanted.since)}",
        wanted.until and f"until {_moment(wanted.until)}",
    ]
    return ", ".join(part for part in parts if part)
