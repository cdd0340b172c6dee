"""Adds jobs, in the caller's transaction. It takes no lock and writes no shared row."""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import NotRequired, TypedDict

from django.db import IntegrityError

from queues.db.queries import pipelined, rows, to_array, to_json
from queues.db.transactions import short_transaction
from queues.errors import Conflict, Invalid
from queues.models import Engine, FinishedJob

LARGEST_PAYLOAD = 8 * 1024 * 1024
LONGEST_TIMEOUT = 10 * 365 * 24 * 3600
BATCH_JOBS = 500
ONE = "SELECT * FROM deck_enqueue_one(%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)"
MANY = "SELECT * FROM deck_enqueue_many(%s, %s, %s, %s)"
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
    backoff_seconds: list[int]


class Kind(TypedDict):
    """What a series of jobs has in common. The entrance has validated the names."""

    queue: str
    task: str
    priority: NotRequired[int]
    run_after: NotRequired[str]  # ISO 8601, with its offset.
    options: NotRequired[Options]


NewJob = tuple[Kind, str, int]  # With its payload, as JSON, and its nonce or 0.


def enqueue(
    namespace: str, engine: Engine, job: NewJob, reference: str | None = None
) -> tuple[int, datetime]:
    """The job's id and time of enqueueing."""
    kind, payload, nonce = job
    _size(payload)
    queue, options = kind["queue"], kind.get("options")
    [(job_id, at)] = rows(
        ONE,
        (
            *(namespace, engine.value, queue, kind["task"], payload, nonce),
            *(_should_wake(namespace, queue), kind.get("priority", 0)),
            *(to_json(options) if options else None, kind.get("run_after"), reference),
        ),
    )
    return job_id, at


def enqueue_many(
    namespace: str, engine: Engine, jobs: Iterable[NewJob]
) -> list[tuple[int, datetime]]:
    """The same for each job, in order. All are added or none is.

    `jobs` may be lazy, so that the next are made while the database adds the last, but it must
    not use the database itself.
    """
    jobs = iter(jobs)
    first = list(islice(_batches(jobs), 1))
    if one_more := list(islice(jobs, 1)):
        batches = chain(first, _batches(chain(one_more, jobs)))
        added = pipelined(MANY, (_params(namespace, engine, batch) for batch in batches))
    else:
        added = [rows(MANY, _params(namespace, engine, batch))[0] for batch in first]
    return [(job_id, at) for ids, at in added for job_id in ids]


def enqueue_once(namespace: str, job: NewJob, reference: str) -> int:
    """Add an HTTP job, unless a live or finished job already has its reference."""
    taken = Conflict(f"A job with the id {reference!r} already exists.")
    try:
        with short_transaction():
            job_id, _ = enqueue(namespace, Engine.HTTP, job, reference)
            # Checked after the insert, which waits for a namesake that is just finishing.
            if FinishedJob.objects.filter(namespace=namespace, reference=reference).exists():
                raise taken
    except IntegrityError:
        raise taken from None
    return job_id


def _size(payload: str) -> int:
    if (size := len(payload)) > LARGEST_PAYLOAD:
        raise Invalid("payload", f"A job's arguments may take {LARGEST_PAYLOAD} bytes as JSON.")
    return size


def _batches(jobs: Iterable[NewJob]) -> Iterator[list[NewJob]]:
    batch: list[NewJob] = []
    size = 0
    for job in jobs:
        batch.append(job)
        size += _size(job[1])
        if size > LARGEST_PAYLOAD or len(batch) == BATCH_JOBS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _params(namespace: str, engine: Engine, jobs: list[NewJob]) -> list[str]:
    series = []
    for kind, alike in groupby(jobs, itemgetter(0)):
        _, payloads, nonces = zip(*alike, strict=True)
        series.append({**kind, "payloads": BETWEEN.join(payloads), "nonces": to_array(nonces)})
    queues = {kind["queue"] for kind, _, _ in jobs}
    wake = [queue for queue in queues if _should_wake(namespace, queue)]
    return [namespace, engine.value, to_json(series), to_json(wake)]


def _should_wake(namespace: str, queue: str) -> bool:
    moment = time.monotonic()
    if moment - _woken.get((namespace, queue), -WAKE_EVERY) < WAKE_EVERY:
        return False
    if len(_woken) > 10_000:
        _woken.clear()
    _woken[namespace, queue] = moment
    return True
