"""What a gate in a Kafka, Celery or RQ worker calls: report, watch, and goodbye."""

import math
from typing import Annotated, Any, Literal, cast

from ninja import Router
from pydantic import Field

from queues import names
from queues.api import longpoll
from queues.api.auth import WORKER
from queues.api.fields import Body, Name, OptionalName, QueueName, WaitSeconds, text
from queues.api.gates.attempts import MOST_ATTEMPTS, GateAttempt
from queues.api.gates.limits import MOST_ENFORCED, GateLimits
from queues.api.gates.totals import MOST_TOTALS, Count, GateTotal
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.controls import breaker
from queues.dispatch import gate_attempts, gate_totals, gates, shares, workers
from queues.limits import BREAKER
from queues.models import Engine

router = Router(tags=["Gates"], auth=WORKER)

MOST_QUEUES = 1000
MOST_PARTITIONS = 10_000
MOST_HOLDS = 1000
LONGEST_FAULT = 500
DEFAULT_WAIT_SECONDS = 25

GatedEngine: Any = Literal[tuple(engine.value for engine in Engine if engine.gated)]
# A topic's name has at most 249 characters.
Partitions = Annotated[
    list[Annotated[str, text(260, required=True)]], Field(max_length=MOST_PARTITIONS)
]


class GatePartitions(Body):
    assigned: Partitions = []
    pause: Partitions = []
    backpressure: Partitions = []
    stall: Partitions = []


class GateQueue(Body):
    stopped_for: list[Name] = Field(max_length=MOST_HOLDS)
    running: Count
    backlog: Count | None = None
    measured_seconds_ago: float | None = Field(
        None, ge=0, le=10**9, description="The age of `backlog` when this report was made."
    )
    scheduled: Count | None = None
    oldest_wait_seconds: float | None = Field(None, ge=0, le=10**9)
    partitions: GatePartitions | None = None
    limits: GateLimits | None = None


class GateReport(Body):
    worker_id: Name
    engine: GatedEngine
    host: OptionalName = None
    build: OptionalName = None
    sequence: Count
    enforces: list[Name] = Field(
        [], max_length=MOST_ENFORCED, description="Of `max_workers`, `rate_limit` and `breaker`."
    )
    broken: Annotated[str | None, text(LONGEST_FAULT)] = Field(
        None, description="`ErrorType: message`, for as long as the gate's own code is failing."
    )
    queues: dict[QueueName, GateQueue] = Field(max_length=MOST_QUEUES)
    totals: list[GateTotal] | None = Field(
        None,
        max_length=MOST_TOTALS,
        description="Those that have risen. Leave it out if the gate counts nothing.",
    )
    attempts: list[GateAttempt] = Field(
        [],
        max_length=MOST_ATTEMPTS,
        description="Those that have ended on the queues in the last answer's `breakers`.",
    )


class GateWatch(Body):
    queues: list[QueueName] = Field(max_length=MOST_QUEUES)
    version: OptionalName = None
    worker_id: OptionalName = Field(
        None, description="Also answer, with `report_now`, when this worker should report."
    )
    timeout_seconds: WaitSeconds = None


@router.post("/report")
def report(request: Request, body: GateReport) -> dict[str, Any]:
    """Register or update a gated worker, then answer with the holds on its queues.

    List a hold's version in `stopped_for` only once nothing more from that queue can start.
    """
    _require_gate(request, body.worker_id)
    stored = gates.report(
        request.auth.namespace,
        body.worker_id,
        Engine(body.engine),
        body.sequence,
        {
            name: cast(gates.QueueReport, queue.model_dump(exclude=_absent(queue)))
            for name, queue in body.queues.items()
        },
        host=body.host or "",
        build=body.build or "",
        broken=body.broken or "",
        sends_totals=body.totals is not None,
        enforces=body.enforces,
    )
    if not stored:  # Given the holds, a gate would work on while Deck did not count it.
        raise _stale(body)
    _judge(request, body)  # First, so that the answer has any pause that it leads to.
    deferred = _count_totals(request, body)
    found = gates.instructions(request.auth.namespace, body.queues)
    # After the holds, so that a resume is never seen without the limits that it set.
    return _answer(found) | deferred | _share_out(request, body) | _breakers(request, body)


@router.post("/watch")
def watch(request: Request, body: GateWatch) -> dict[str, Any]:
    """Wait until the holds on these queues differ from `version`. Coming windows are included."""
    namespace = request.auth.namespace
    found = gates.instructions(namespace, body.queues)
    if body.worker_id and shares.should_report(
        namespace, body.worker_id, found.version != body.version
    ):
        return _answer(found) | {"report_now": True}
    if found.version == body.version:
        seconds = DEFAULT_WAIT_SECONDS if body.timeout_seconds is None else body.timeout_seconds
        until = longpoll.Watch(namespace, tuple(body.queues), found.version, body.worker_id)
        longpoll.wait_for(request, until, seconds)
    return _answer(found)


@router.delete("/{worker_id}")
def goodbye(request: Request, worker_id: str) -> dict[str, Any]:
    """The worker has stopped for good, so no pause waits for it. Safe to repeat."""
    name = names.text(worker_id, "worker_id", names.LONGEST_NAME)
    _require_gate(request, name)
    found = workers.deregister(request.auth.namespace, name)
    shares.give_up(request.auth.namespace, name)
    return {"worker_id": name, "outcome": "deregistered" if found else "not_registered"}


def _judge(request: Request, body: GateReport) -> None:
    if ended := [one.ended() for one in body.attempts if one.queue in body.queues]:
        gate_attempts.note(request.auth.namespace, ended)
        breaker.judge()


def _breakers(request: Request, body: GateReport) -> dict[str, Any]:
    """Returns what to add to the answer."""
    if BREAKER.name not in body.enforces:
        return {}
    return {"breakers": gate_attempts.watched(request.auth.namespace, body.queues)}


def _count_totals(request: Request, body: GateReport) -> dict[str, bool]:
    """Returns what to add to the answer."""
    if not body.totals:
        return {}
    totals = [each.total() for each in body.totals]
    counted = gate_totals.count(request.auth.namespace, body.worker_id, Engine(body.engine), totals)
    return {"totals_deferred": not counted}


def _share_out(request: Request, body: GateReport) -> dict[str, Any]:
    """Returns what to add to the answer."""
    if not body.enforces:
        return {}
    if (limits := shares.share_out(request.auth.namespace, body.worker_id, body.sequence)) is None:
        raise _stale(body)
    return {"limits": limits}


def _stale(body: GateReport) -> Refusal:
    message = "This worker has sent a higher sequence. After a restart, use a new worker_id."
    return Refusal(409, "stale_report", message, worker_id=body.worker_id)


def _require_gate(request: Request, name: str) -> None:
    """Ending an HTTP worker here would hand its running jobs to another."""
    present = workers.present(request.auth.namespace, name)
    if present and not Engine(present.engine).gated:
        message = f"This is the id of a {Engine(present.engine).label} worker, not of a gate."
        raise Refusal(409, "worker_id_taken", message, worker_id=name)


def _absent(queue: GateQueue) -> set[str]:
    return {field for field in ("partitions", "limits") if not getattr(queue, field)}


def _answer(found: gates.Instructions) -> dict[str, Any]:
    return {
        "version": found.version,
        "server_time_ms": int(found.at.timestamp() * 1000),
        "holds": {
            queue: [
                {
                    "version": hold.version,
                    "key": hold.key,
                    # Rounded outwards, so that a gate never holds for less than Deck does.
                    "starts_at_ms": int(hold.in_force_from.timestamp() * 1000),
                    "ends_at_ms": hold.deadline and math.ceil(hold.deadline.timestamp() * 1000),
                }
                for hold in holds
            ]
            for queue, holds in found.holds.items()
        },
    }
