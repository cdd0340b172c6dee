"""Workers announce themselves, stay in touch and say goodbye."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from queues.db.queries import USE_INDEXES, now, rows, to_json
from queues.db.targets import create_rows
from queues.db.transactions import commit_at_once, short_transaction
from queues.dispatch import finish
from queues.models import Engine, Worker

PRESENT = """
    SELECT engine, build, queues::text, details::text, last_seen_at, clock_timestamp()
    FROM deck_worker WHERE namespace = %s AND name = %s AND gone_at IS NULL
"""
TOUCH = """
    UPDATE deck_worker SET last_seen_at = clock_timestamp()
    WHERE namespace = %(namespace)s AND name = %(name)s AND gone_at IS NULL RETURNING 1
"""
REGISTER_TASKS = """
    UPDATE deck_worker SET tasks = %(tasks)s WHERE namespace = %(namespace)s AND name = %(name)s
"""
ANNOUNCE_SHUTDOWN = """
    UPDATE deck_worker
    SET shutdown_at = coalesce(shutdown_at, clock_timestamp()), last_seen_at = clock_timestamp()
    WHERE namespace = %(namespace)s AND name = %(name)s AND gone_at IS NULL RETURNING 1
"""
RETIRE = """
    UPDATE deck_worker SET retiring_since = coalesce(retiring_since, clock_timestamp())
    WHERE namespace = %(namespace)s AND name = %(name)s
"""
# It locks even the rows that it leaves as they are, so that forgetting an engine waits for it.
NOTE_ENGINE = """
    UPDATE "Queues" SET gated_engines = (gated_engines - %(engine)s) || to_jsonb(%(engine)s::text)
    WHERE id = ANY (ARRAY(
        SELECT id FROM "Queues" WHERE namespace = %(namespace)s AND name = ANY (%(queues)s)
        ORDER BY id FOR UPDATE
    ))
"""
# A queue's row must not be removed between a worker's finding it and the worker's commit.
REGISTERING = "SELECT pg_advisory_xact_lock_shared(hashtextextended('deck workers/' || %s, 0))"
LOCK_OUT = "SELECT pg_advisory_xact_lock(hashtextextended('deck workers/' || %s, 0))"
LEASES = """
    SELECT id, attempt, task, stop FROM deck_running(%s, NULL) WHERE worker = %s ORDER BY id
"""
# Of a row of deck_job: its worker renews each lease before running it, and has not renewed this.
# Any other worker may be running a job that it has said nothing about.
UNBEGUN = """(
    NOT touched AND EXISTS (
        SELECT FROM deck_worker w
        WHERE w.namespace = deck_job.namespace AND w.name = deck_job.worker AND w.engine = 'http'
            AND (w.details ->> 'renews_first_since')::timestamptz <= deck_job.started_at
    )
)"""
GIVE_BACK = """
    SELECT id, attempt FROM deck_job
    WHERE {which} AND request_id IS NOT NULL AND engine = 'http' AND NOT touched
    ORDER BY id FOR UPDATE
"""
GIVE_BACK_ALL = GIVE_BACK.format(
    which="id = ANY (ARRAY(SELECT id FROM deck_running(%(namespace)s, NULL)))"
    f" AND worker = %(name)s AND {UNBEGUN}"
)
# A repeat of the poll moves `heartbeat_at`. One of the two answers may then have arrived.
GIVE_BACK_UNSENT = GIVE_BACK.format(
    which="id = ANY (%(ids)s::bigint[]) AND heartbeat_at = started_at"
    " AND attempt = (%(attempts)s::integer[])[array_position(%(ids)s::bigint[], id)]"
)


class Present(NamedTuple):
    engine: str
    build: str
    queues: list[str]
    details: dict[str, Any]
    silent_for: float
    at: datetime


class Leased(NamedTuple):
    id: int
    attempt: int
    task: str
    stop: str | None  # Why it should stop: "cancelled", or the name of the deadline that passed.


def present(namespace: str, name: str) -> Present | None:
    """None if the worker is unknown or gone. Raw, because every HTTP poll asks."""
    for engine, build, queues, details, seen_at, at in rows(PRESENT, [namespace, name]):
        silent_for = (at - seen_at).total_seconds()
        return Present(engine, build, json.loads(queues), json.loads(details), silent_for, at)
    return None


def register(
    namespace: str,
    name: str,
    engine: Engine,
    queues: Sequence[str],
    *,
    silent_after_seconds: int,
    host: str = "",
    build: str = "",
    slots: int | None = None,
    tasks: Iterable[str] | None = None,
    details: dict[str, Any] | None = None,
) -> None:
    """Add the worker, or replace what is known of it. The entrance has validated the names."""
    fields = {
        "engine": engine,
        "queues": list(queues),
        "host": host,
        "build": build,
        "slots": slots,
        "tasks": None if tasks is None else dict.fromkeys(tasks),
        "details": details or {},
        "silent_after_seconds": silent_after_seconds,
        "last_seen_at": now(),
        "shutdown_at": None,
        "gone_at": None,
    }
    with short_transaction():
        rows(REGISTERING, [namespace])
        create_rows(namespace, queues)
        if engine.gated:
            rows(
                NOTE_ENGINE,
                {"namespace": namespace, "engine": engine.value, "queues": list(queues)},
            )
        Worker.objects.bulk_create(
            [Worker(namespace=namespace, name=name, **fields)],
            update_conflicts=True,
            unique_fields=["namespace", "name"],
            update_fields=list(fields),
        )


def lock_out(namespace: str) -> None:
    """Wait for workers that are registering, and make later ones wait for the commit."""
    rows(LOCK_OUT, [namespace])


def register_tasks(namespace: str, name: str, tasks: Iterable[str]) -> None:
    """Replace the tasks that a Django worker knows."""
    listed = to_json(dict.fromkeys(tasks))
    commit_at_once(REGISTER_TASKS, {"namespace": namespace, "name": name, "tasks": listed})


def touch(namespace: str, name: str) -> bool:
    """Note that the worker is alive. False if it is unknown or gone."""
    return bool(commit_at_once(TOUCH, {"namespace": namespace, "name": name})[0])


def announce_shutdown(namespace: str, name: str) -> bool:
    """`touch`, after which a silence of `conf.SHUTDOWN_TIMEOUT` makes zombies of its jobs.

    So the worker must go on touching, at least every third of that time.
    """
    return bool(commit_at_once(ANNOUNCE_SHUTDOWN, {"namespace": namespace, "name": name})[0])


def leases_of(namespace: str, name: str) -> list[Leased]:
    """The worker's running jobs. It renews nothing."""
    return list(map(Leased._make, rows(LEASES, [namespace, name])))


def announce_retirement(namespace: str, name: str) -> None:
    """Note that a job ignored a stop, so this process claims no more and will be killed."""
    commit_at_once(RETIRE, {"namespace": namespace, "name": name})


def _give_back(which: str, params: dict[str, Any]) -> None:
    rows(USE_INDEXES)
    finish.finish_locked(
        {"id": job_id, "attempt": attempt, "unbegun": True}
        for job_id, attempt in rows(which, params)
    )


def give_back_unsent(attempts: Mapping[int, int]) -> None:
    """Return, uncharged, the HTTP leases of a poll that was never answered: each job's attempt."""
    with short_transaction():
        _give_back(GIVE_BACK_UNSENT, {"ids": list(attempts), "attempts": list(attempts.values())})


def deregister(namespace: str, name: str) -> bool:
    """Mark the worker gone and give back, uncharged, the HTTP leases that it cannot have begun."""
    with short_transaction():
        # This waits for a claim in flight, so the next statement sees its lease.
        present = Worker.objects.filter(namespace=namespace, name=name, gone_at=None)
        found = present.update(gone_at=now())
        _give_back(GIVE_BACK_ALL, {"namespace": namespace, "name": name})
    return bool(found)
