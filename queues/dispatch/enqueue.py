"""Adds jobs, in the caller's transaction. Only a unique job locks or writes a shared row."""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple, NotRequired, TypedDict

from queues.db.queries import pipelined, private_rows, rows, to_array, to_json
from queues.db.transactions import short_transaction
from queues.dispatch import payloads
from queues.errors import Conflict, Invalid
from queues.models import Engine, FinishedJob

LONGEST_TIMEOUT = 10 * 365 * 24 * 3600
LARGEST_GROUP_LIMIT = 10_000  # A claim reads up to this many of a group's jobs.
BATCH_JOBS = 500
BATCH_BYTES = 8 * 1024 * 1024
ONE = f"SELECT * FROM deck_enqueue_one({', '.join(['%s'] * 13)})"
ONE_UNIQUE = f"SELECT * FROM deck_enqueue_unique({', '.join(['%s'] * 13)})"
MANY = "SELECT * FROM deck_enqueue_many(%s, %s, %s, %s)"
EACH_UNIQUE = "SELECT * FROM deck_enqueue_each_unique(%s, %s, %s, %s, %s, %s)"
NEW_IDS = """
    SELECT clock_timestamp(), array_agg(nextval('deck_job_id_seq')) FROM generate_series(1, %s)
"""
BETWEEN = "\x1e"  # Separates payloads. No JSON text can contain it.
# NOTIFY serialises commits, so a process sends one per queue in this time. A woken worker looks
# again a few times, and so finds the jobs that sent none.
WAKE_EVERY = 0.01
_woken: dict[tuple[str, str], float] = {}


class Options(TypedDict, total=False):
    """Timeouts are in seconds. Entrances may keep further keys of their own here."""

    schedule_to_start: float
    schedule_to_close: float
    start_to_close: float
    heartbeat: float
    max_attempts: int
    backoff_seconds: list[int]  # Each wait, exactly.
    backoff: float | list[float]  # The first wait, which doubles, or each wait. With jitter.


class Kind(TypedDict):
    """What a series of jobs has in common. The entrance has validated the names."""

    queue: str
    task: str
    priority: NotRequired[int]
    run_after: NotRequired[str]  # ISO 8601, with its offset.
    options: NotRequired[Options]
    group: NotRequired[str]
    group_limit: NotRequired[int]
    unique_key: NotRequired[str]  # 32 hex digits, which cover the namespace, queue and task too.


NewJob = tuple[Kind, str, int]  # With its payload, as JSON, and its nonce or 0.


class Added(NamedTuple):
    """A new job, or the twin that was there already. Only a twin has more than an id and a time."""

    id: int
    enqueued_at: datetime
    nonce: int | None = None
    payload: str | None = None
    priority: int | None = None
    run_after: datetime | None = None


def enqueue(
    namespace: str, engine: Engine, job: NewJob, reference: str | None = None
) -> tuple[int, datetime]:
    """The id and time of enqueueing: the job's, or its twin's."""
    if "unique_key" in job[0]:
        return enqueue_unique(namespace, engine, [job])[0][:2]
    [(job_id, at)] = private_rows(ONE, (*_params_of_one(namespace, engine, job), reference))
    if job_id is None:
        raise _taken(reference)
    return job_id, at


def enqueue_many(
    namespace: str, engine: Engine, jobs: Iterable[NewJob]
) -> list[tuple[int, datetime]]:
    """The same for each job, in order. All are added or none is. None may be unique.

    `jobs` may be lazy, so that the next are made while the database adds the last, but it must
    not use the database itself.
    """
    jobs = iter(jobs)
    first = list(islice(_batches(jobs), 1))
    if one_more := list(islice(jobs, 1)):
        batches = chain(first, _batches(chain(one_more, jobs)))
        added = pipelined(MANY, (_params(namespace, engine, batch) for batch in batches))
    else:
        added = [private_rows(MANY, _params(namespace, engine, batch))[0] for batch in first]
    return [(job_id, at) for ids, at in added for job_id in ids]


def enqueue_unique(namespace: str, engine: Engine, jobs: Sequence[NewJob]) -> list[Added]:
    """Add each job that has no `unique_key`, or no twin. All are added or none is."""
    if len(jobs) == 1:
        params = *_params_of_one(namespace, engine, jobs[0]), jobs[0][0].get("unique_key")
        return [Added._make(private_rows(ONE_UNIQUE, params)[0])]

    # Callers wait for each other's keys, so they all go through them in one order. The ids and the
    # time are taken first, so that the jobs are still claimed in the order given.
    [(at, ids)] = rows(NEW_IDS, [len(jobs)])
    places = sorted(range(len(jobs)), key=lambda place: jobs[place][0].get("unique_key", ""))
    ids.sort()
    new_ids = map(ids.__getitem__, places)

    def params_of(batch: list[NewJob]) -> list[Any]:
        listed = [
            {**kind, "payload": payload, "nonce": nonce, "id": next(new_ids)}
            for kind, payload, nonce in batch
        ]
        return [
            namespace,
            engine.value,
            to_json(listed),
            len(batch),
            _to_wake(namespace, batch),
            at,
        ]

    found = pipelined(EACH_UNIQUE, map(params_of, _batches(map(jobs.__getitem__, places))))
    twins = {instead_of: Added(*twin) for instead_of, *twin in found}
    return [twins.get(job_id) or Added(job_id, at) for job_id in ids]


def enqueue_once(namespace: str, job: NewJob, reference: str) -> int:
    """Add an HTTP job, unless a live or finished job already has its reference."""
    with short_transaction():
        job_id, _ = enqueue(namespace, Engine.HTTP, job, reference)
        # Checked after the insert, which waits for a namesake that is just finishing.
        if FinishedJob.objects.filter(namespace=namespace, reference=reference).exists():
            raise _taken(reference)
    return job_id


def _taken(reference: str | None) -> Conflict:
    return Conflict(f"A job with the id {reference!r} already exists.")


def _require_fit(payload: str) -> None:
    if not payloads.fits(payload):
        raise Invalid("payload", f"A job's arguments may take {payloads.LIMIT}.")


def _batches(jobs: Iterable[NewJob]) -> Iterator[list[NewJob]]:
    batch: list[NewJob] = []
    size = 0
    for job in jobs:
        _require_fit(job[1])
        batch.append(job)
        size += len(job[1])
        if size > BATCH_BYTES or len(batch) == BATCH_JOBS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _params_of_one(namespace: str, engine: Engine, job: NewJob) -> tuple[Any, ...]:
    kind, payload, nonce = job
    _require_fit(payload)
    queue, options = kind["queue"], kind.get("options")
    return (
        *(namespace, engine.value, queue, kind["task"], payload, nonce),
        *(_should_wake(namespace, queue), kind.get("priority", 0)),
        *(to_json(options) if options else None, kind.get("run_after")),
        *(kind.get("group"), kind.get("group_limit")),
    )


def _params(namespace: str, engine: Engine, jobs: list[NewJob]) -> list[str]:
    series = []
    for kind, alike in groupby(jobs, itemgetter(0)):
        _, texts, nonces = zip(*alike, strict=True)
        series.append({**kind, "payloads": BETWEEN.join(texts), "nonces": to_array(nonces)})
    return [namespace, engine.value, to_json(series), _to_wake(namespace, jobs)]


def _to_wake(namespace: str, jobs: list[NewJob]) -> str:
    queues = {kind["queue"] for kind, _, _ in jobs}
    return to_json([queue for queue in queues if _should_wake(namespace, queue)])


def _should_wake(namespace: str, queue: str) -> bool:
    moment = time.monotonic()
    if moment - _woken.get((namespace, queue), -WAKE_EVERY) < WAKE_EVERY:
        return False
    if len(_woken) > 10_000:
        _woken.clear()
    _woken[namespace, queue] = moment
    return True
