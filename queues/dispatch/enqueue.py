"""Adds jobs, in the caller's transaction. It takes no lock and writes no shared row."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import NotRequired, TypedDict

from django.db import IntegrityError, transaction

from queues.dispatch.database import rows, short_transaction, to_json
from queues.errors import Conflict, Invalid
from queues.models import Engine, FinishedJob

LARGEST_PAYLOAD = 8 * 1024 * 1024
MOST_ATTEMPTS = 1000
LONGEST_TIMEOUT = 10 * 365 * 24 * 3600
BATCH_JOBS = 5000
BATCH_BYTES = 32 * 1024 * 1024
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


class NewJob(TypedDict):
    """The entrance has validated the names."""

    queue: str
    task: str
    payload: str
    priority: NotRequired[int]
    run_after: NotRequired[str]  # ISO 8601, with its offset.
    options: NotRequired[Options]
    nonce: NotRequired[int]
    reference: NotRequired[str]


def enqueue(namespace: str, engine: Engine, jobs: Sequence[NewJob]) -> list[tuple[int, datetime]]:
    """Each job's id and time of enqueueing, in order. All are added or none is."""
    batches: list[list[NewJob]] = [[]]
    size = 0
    for job in jobs:
        length = len(job["payload"])
        if length > LARGEST_PAYLOAD:
            raise Invalid("payload", f"A job's arguments may take {LARGEST_PAYLOAD} bytes as JSON.")
        size += length
        if size > BATCH_BYTES or len(batches[-1]) == BATCH_JOBS:
            batches.append([])
            size = length
        batches[-1].append(job)
    if len(batches) == 1:
        return _insert(namespace, engine, batches[0])
    with transaction.atomic():
        return [added for batch in batches for added in _insert(namespace, engine, batch)]


def enqueue_once(namespace: str, job: NewJob) -> int:
    """Add an HTTP job, unless a live or finished job already has its reference."""
    taken = Conflict(f"A job with the id {job['reference']!r} already exists.")
    try:
        with short_transaction():
            [(job_id, _)] = enqueue(namespace, Engine.HTTP, [job])
            # Checked after the insert, which waits for a namesake that is just finishing.
            if FinishedJob.objects.filter(namespace=namespace, reference=job["reference"]).exists():
                raise taken
    except IntegrityError:
        raise taken from None
    return job_id


def _insert(namespace: str, engine: Engine, jobs: list[NewJob]) -> list[tuple[int, datetime]]:
    wake = [queue for queue in {job["queue"] for job in jobs} if _should_wake(namespace, queue)]
    [(ids, at)] = rows(
        "SELECT * FROM deck_enqueue(%s, %s, %s, %s)", [namespace, engine.value, to_json(jobs), wake]
    )
    return [(job_id, at) for job_id in ids]


def _should_wake(namespace: str, queue: str) -> bool:
    moment = time.monotonic()
    if moment - _woken.get((namespace, queue), -WAKE_EVERY) < WAKE_EVERY:
        return False
    if len(_woken) > 10_000:
        _woken.clear()
    _woken[namespace, queue] = moment
    return True
