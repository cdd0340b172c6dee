"""Deck's side of a gate: it stores what the gate reports, and tells it the holds."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NotRequired, TypedDict

from queues.db.queries import rows, to_json
from queues.db.targets import Target
from queues.db.transactions import commit_at_once
from queues.dispatch import holds, shares, workers
from queues.models import Engine, Worker

SILENT_AFTER_SECONDS = 15
# A gate that loses Deck still opens the windows that it has been told of.
WINDOWS_AHEAD = timedelta(days=7)

# Reports can overtake each other, and an old one must not undo a newer one.
STORE = """
    UPDATE deck_worker SET details = %(details)s, last_seen_at = clock_timestamp()
    WHERE namespace = %(namespace)s AND name = %(name)s AND gone_at IS NULL
        AND queues = %(queues)s AND (details -> 'sequence')::bigint <= %(sequence)s
    RETURNING 1
"""
PARTITIONS = """
    SELECT DISTINCT jsonb_array_elements_text(queue.value #> '{partitions,assigned}')
    FROM deck_worker, jsonb_each(details -> 'queues') queue
    WHERE namespace = %(namespace)s AND engine = %(engine)s AND gone_at IS NULL
        AND (%(queue)s::text IS NULL OR queue.key = %(queue)s)
    ORDER BY 1
"""
ENGINES = """
    SELECT DISTINCT jsonb_array_elements_text(gated_engines) FROM "Queues"
    WHERE namespace = %(namespace)s AND (%(queue)s::text IS NULL OR name = %(queue)s)
        AND (%(among)s::text[] IS NULL OR name = ANY (%(among)s))
"""


class QueueReport(TypedDict):
    stopped_for: list[str]  # Versions of the holds under which nothing more can start.
    running: int
    backlog: int | None
    measured_seconds_ago: NotRequired[float | None]  # The backlog's age. 0.1's gates send none.
    scheduled: NotRequired[int | None]
    oldest_wait_seconds: NotRequired[float | None]
    partitions: NotRequired[dict[str, list[str]]]  # Kafka: "assigned", and one list per cause.
    limits: NotRequired[shares.Asked]


@dataclass(frozen=True)
class Instructions:
    version: str
    at: datetime
    holds: dict[str, list[holds.Hold]]


def report(
    namespace: str,
    name: str,
    engine: Engine,
    sequence: int,
    queues: dict[str, QueueReport],
    *,
    host: str = "",
    build: str = "",
    broken: str = "",
    sends_totals: bool = False,
    enforces: Collection[str] = (),
) -> bool:
    """Call this before `instructions`: then a pause either finds the worker or reaches it.

    False, and nothing is stored, if this worker has already sent a later report.
    """
    details = {"sequence": sequence, "queues": queues, **({"broken": broken} if broken else {})}
    if sends_totals:
        details["sends_totals"] = True
    if enforces:
        details["enforces"] = list(enforces)
    [stored] = commit_at_once(
        STORE,
        {
            "namespace": namespace,
            "name": name,
            "sequence": sequence,
            "queues": to_json(sorted(queues)),
            "details": to_json(details),
        },
    )
    if stored:
        return True
    if Worker.objects.filter(namespace=namespace, name=name, details__sequence__gt=sequence):
        return False
    workers.register(
        namespace,
        name,
        engine,
        sorted(queues),
        silent_after_seconds=SILENT_AFTER_SECONDS,
        host=host,
        build=build,
        details=details,
    )
    return True


def partitions(target: Target) -> list[str]:
    """The Kafka partitions that the target's gates last reported as theirs."""
    asked = {"namespace": target.namespace, "queue": target.queue, "engine": Engine.KAFKA}
    return [partition for (partition,) in rows(PARTITIONS, asked)]


def engines(target: Target, held_by: Collection[holds.Hold] = ()) -> set[Engine]:
    """Those whose gates a hold on the target waits for, or only those that `held_by` wait for."""
    if target.is_narrow:  # No gate hears of it.
        return set()
    queues = [hold.queue for hold in held_by if not hold.is_narrow]
    among = queues if held_by and None not in queues else None
    return {Engine(engine) for (engine,) in rows(ENGINES, {**vars(target), "among": among})}


def engines_among(namespace: str, queues: Collection[str]) -> set[Engine]:
    asked = {"namespace": namespace, "queue": None, "among": list(queues)}
    return {Engine(engine) for (engine,) in rows(ENGINES, asked)}


def instructions(namespace: str, queues: Collection[str]) -> Instructions:
    at, found = holds.read([namespace], queues, ahead=WINDOWS_AHEAD)
    by_queue: dict[str, list[holds.Hold]] = {queue: [] for queue in queues}
    for hold in found:
        for queue in hold.covered(by_queue):
            by_queue[queue].append(hold)
    return Instructions(version(found, queues), at, by_queue)


def version(found: Collection[holds.Hold], queues: Collection[str]) -> str:
    """Differs whenever a gate on these queues should hear of `found`, a namespace's holds."""
    wanted = set(queues)
    versions = sorted(hold.version for hold in found if hold.covered(wanted))
    return hashlib.sha256(to_json(versions).encode()).hexdigest()[:32]
