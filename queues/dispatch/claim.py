"""Leases jobs. The rules and the locks are in `sql/claim.sql`."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from django.db import DataError

from queues import conf
from queues.db.transactions import commit_at_once
from queues.db.version import VERSION
from queues.dispatch import unreadable
from queues.models import Engine

CLAIM = f"""
    SELECT deck_claim(
        %(namespace)s, %(queue)s, %(engine)s, %(worker)s, %(build)s,
        %(request)s, %(slots)s, %(tasks)s::text[], %(timeout)s, {VERSION}, %(alone)s, %(bytes)s
    )
"""
LEASES = "SELECT * FROM deck_leases(%(namespace)s, %(queue)s, %(worker)s, %(request)s)"


class Status(StrEnum):
    LEASED = "leased"
    EMPTY = "empty"
    HELD = "held"
    LIMITED = "limited"  # At its max workers or its rate limit.
    DRAINING = "draining"  # This worker's build is draining.
    UNREGISTERED = "unregistered"  # Only HTTP workers are checked.


@dataclass(frozen=True)
class Claimer:
    namespace: str
    engine: Engine
    worker: str
    build: str = ""
    # It takes the tasks that it has registered. Failing that it takes these, or with None any.
    tasks: Sequence[str] | None = None
    # True takes only jobs that must run alone in a process, False only the others, None any.
    alone: bool | None = None


class Lease(NamedTuple):
    id: int
    attempt: int  # Every later write must name it.
    spent: int  # This attempt's number, as people count.
    max_attempts: int
    will_retry: bool  # If this attempt fails. Each renewal says so again.
    task: str
    payload: str
    priority: int
    reference: str | None
    nonce: int | None
    options_json: str | None
    errors_json: str | None
    enqueued_at: datetime
    run_after: datetime | None
    first_started_at: datetime | None  # None if that is now.
    started_at: datetime
    expires_at: datetime | None  # Only HTTP workers need it, and times are slow to read.
    close_by: datetime | None

    @property
    def options(self) -> dict[str, Any]:
        return json.loads(self.options_json) if self.options_json else {}

    @property
    def errors(self) -> list[dict[str, Any]]:
        return json.loads(self.errors_json) if self.errors_json else []


class Claim(NamedTuple):
    status: Status
    leases: list[Lease]


def claim(
    claimer: Claimer,
    queue: str,
    slots: int,
    request_id: str | None = None,
    most_bytes: int | None = None,
) -> Claim:
    """Lease up to `slots` jobs. Repeating a request id returns the leases that it already won.

    Their payloads take at most `most_bytes` together, unless there is only one.
    """
    params = {
        "namespace": claimer.namespace,
        "queue": queue,
        "engine": claimer.engine.value,
        "worker": claimer.worker,
        "build": claimer.build,
        "request": request_id or uuid.uuid4().hex,
        "slots": slots,
        "bytes": most_bytes,
        "tasks": None if claimer.tasks is None else list(claimer.tasks),
        "alone": claimer.alone,
        "timeout": conf.zombie_timeout(),
    }
    while True:
        try:
            [(status,)], leases = commit_at_once(CLAIM, params, then=LEASES)
        except DataError:
            if unreadable.fail_each(LEASES, params):
                continue  # The same request gets the leases that are left.
            raise
        if status != "again":  # What it had read changed while it waited, or it has more to read.
            return Claim(Status(status), list(map(Lease._make, leases)))
