"""Adds jobs, in the caller's transaction. It takes no lock and writes no shared row."""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import NotRequired, TypedDict

from django.db import IntegrityError

from queues.dispatch.database import pipelined, rows, short_transaction, to_array, to_json
from queues.errors import Conflict, Invalid
from queues.models import Engine, FinishedJob

LARGEST_PAYLOAD = 8 * 1024 * 1024
MOST_ATTEMPTS = 1000
LONGEST_TIMEOUT = 10 * 365 * 24 * 3600
BATCH_JOBS = 250
ENQUEUE = "SELECT * FROM deck_enqueue(%s, %s, %s, %s)"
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
    reference: NotRequired[str]


NewJob = tuple[Kind, str, int]  # With its payload, as JSON, and its nonce or 0.


def enqueue(namespace: str, engine: Engine, jobs: Iterable[NewJob]) -> list[tuple[int, datetime]]:
    """Each job's id and time of enqueueing, in order. All are added or none is.

    `jobs` may be lazy, so that the next are made while the database adds the last, but it must
    not use the database itself.
    """
    batches = _batches(jobs)
    first = list(islice(batches, 2))
    if len(first) < 2:
        added = [rows(ENQUEUE, _params(namespace, engine, batch))[0] for batch in first]
    else:
        added = pipelined(ENQUEUE, (_params(namespace, engine, b) for b in chain(first, batches)))
    return [(job_id, at) for ids, at in added for job_id in ids]


def enqueue_once(namespace: str, job: Kind, payload: str) -> int:
    """Add an HTTP job, unless a live or finished job already has its reference."""
    taken = Conflict(f"A job with the id {job['reference']!r} already exists.")
    try:
        with short_transaction():
            [(job_id, _)] = enqueue(namespace, Engine.HTTP, [(job, payload, 0)])
            # Checked after the insert, which waits for a namesake that is just finishing.
            if FinishedJob.objects.filter(namespace=namespace, reference=job["reference"]).exists():
                raise taken
    except IntegrityError:
        raise taken from None
    return job_id


def _batches(jobs: Iterable[NewJob]) -> Iterator[list[NewJob]]:
    batch: list[NewJob] = []
    size = 0
    for job in jobs:
        if (length := len(job[1])) > LARGEST_PAYLOAD:
            raise Invalid("payload", f"A job's arguments may take {LARGEST_PAYLOAD} bytes as JSON.")
        batch.append(job)
        size += length
        if size > LARGEST_PAYLOAD or len(batch) == BATCH_JOBS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _params(namespace: str, engine: Engine, jobs: list[NewJob]) -> list[str | None]:
    series = []
    for kind, alike in groupby(jobs, itemgetter(0)):
        _, payloads, nonces = zip(*alike, strict=True)
        series.append({**kind, "payloads": BETWEEN.join(payloads), "nonces": to_array(nonces)})
    queues = {kind["queue"] for kind, _, _ in jobs}
    wake = [queue for queue in queues if _should_wake(namespace, queue)]
    return [namespace, engine.value, to_json(series), to_json(wake) if wake else None]


def _should_wake(namespace: str, queue: str) -> bool:
    moment = time.monotonic()
    if moment - _woken.get((namespace, queue), -WAKE_EVERY) < WAKE_EVERY:
        return False
    if len(_woken) > 10_000:
        _woken.clear()
    _woken[namespace, queue] = moment
    return True
