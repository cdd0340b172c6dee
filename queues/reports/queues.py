"""Every queue's state, for pages, the API and metrics alike, in a fixed number of queries."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from queues.access import Permission, Principal
from queues.db.queries import Row, rows
from queues.db.targets import Target
from queues.dispatch import holds
from queues.dispatch.holds import Hold
from queues.errors import NamespaceNotFound
from queues.limits import DEFAULTS, FIELDS, MAX_WORKERS, LimitValues
from queues.models import Engine, Namespace, Worker
from queues.models.engines import GATED
from queues.reports import progress, unknown_tasks
from queues.reports.gate_jobs import failed_by_queue
from queues.reports.gates import Gate
from queues.reports.holds import Holds
from queues.reports.limit_progress import Share
from queues.reports.paused_work import add_paused_work
from queues.reports.queue_state import QueueState
from queues.reports.stopping import add_stopping
from queues.reports.troubles import troubles

SWEEP_IS_LATE_SECONDS = 15
ENGINES = {engine.value: engine for engine in Engine}

COUNTS = """
    SELECT queue, engine, state, total, entered FROM deck_counts()
    WHERE namespace = %(namespace)s AND (%(only)s::text[] IS NULL OR queue = ANY (%(only)s))
"""
# One call for all the queues: each call costs as much as looking at several.
OLDEST = """
    SELECT queue, date_part('epoch', min(since)), date_part('epoch', min(group_since)),
        date_part('epoch', min(narrow_since)),
        array_agg(engine) FILTER (WHERE aside AND since IS NOT NULL)
    FROM deck_waits(%s, %s, %s) GROUP BY 1
"""
# The ORM would take longer to write these than the database takes to answer them.
NAMESPACES = "SELECT name FROM deck_namespace ORDER BY name"
QUEUES = f"""
    SELECT name, nullif(gated_engines, '[]')::text, forgot_engine, builds, limits_version,
        on_trial,
        CASE WHEN (max_workers IS NOT NULL OR on_trial) AND gated_engines <> '[]' THEN (
            SELECT json_object_agg(worker, json_build_array(counted, taken)) FROM deck_share s
            WHERE s.namespace = %(namespace)s AND s.queue = name
        ) END, {", ".join(FIELDS)}
    FROM "Queues" LEFT JOIN (
        SELECT queue, array_agg(build::text) AS builds FROM deck_build_drain
        WHERE namespace = %(namespace)s GROUP BY 1
    ) draining ON queue = name
    WHERE namespace = %(namespace)s AND (%(only)s::text[] IS NULL OR name = ANY (%(only)s))
"""
# A worker may know thousands of tasks, which stay in the database.
_WORKER_FIELDS = [field.name for field in Worker._meta.fields if field.name != "tasks"]
WORKERS = f"""
    SELECT {", ".join(_WORKER_FIELDS)} FROM deck_worker
    WHERE namespace = %(namespace)s AND (%(only)s::text[] IS NULL OR queues ?| %(only)s)
    ORDER BY name
"""
# A worker or a control gives a queue its row at once, but a job only at the next sweep.
NAMES = """
    SELECT name FROM "Queues" WHERE namespace = %(namespace)s
    UNION
    SELECT queue COLLATE "C" FROM deck_counts() WHERE namespace = %(namespace)s
    ORDER BY 1
"""
SWEPT_AT = """
    SELECT (SELECT ran_at FROM deck_sweep WHERE step = 'zombies')
    FROM deck_namespace WHERE name = %s
"""


@dataclass(frozen=True)
class Overview:
    namespace: str
    at: datetime  # The database's clock.
    holds: list[Hold]  # On the namespace and on the queues below.
    queues: list[QueueState]  # By name.
    swept_at: datetime | None

    @property
    def namespace_holds(self) -> list[Hold]:
        return [hold for hold in self.holds if hold.queue is None]

    @property
    def fingerprint(self) -> str:
        """Changes with the controls on the whole namespace."""
        return holds.fingerprint(self.namespace_holds, DEFAULTS)

    @property
    def stopped(self) -> bool:
        """The whole namespace is held, and nothing in it can start."""
        settled = any(hold.settled for hold in self.namespace_holds)
        return settled and all(queue.stopped for queue in self.queues)

    @property
    def drained(self) -> bool:
        return self.stopped and all(queue.drained for queue in self.queues)

    @property
    def progress(self) -> str | None:
        """How far the whole namespace's holds have taken effect. None when there are none."""
        return progress.sentences(self.queues, self.stopped) if self.namespace_holds else None

    @property
    def sweep_is_late(self) -> bool:
        return (
            not self.swept_at or (self.at - self.swept_at).total_seconds() > SWEEP_IS_LATE_SECONDS
        )


def visible_namespaces(principal: Principal) -> list[Namespace]:
    return [
        namespace
        for namespace in Namespace.objects.order_by("name")
        if principal.may(Permission.VIEW, namespace.name)
    ]


def namespace_names(principal: Principal) -> list[str]:
    return [name for (name,) in rows(NAMESPACES) if principal.may(Permission.VIEW, name)]


def queue_names(principal: Principal, namespace: str) -> list[str]:
    principal.require(Permission.VIEW, namespace)
    return [name for (name,) in rows(NAMES, {"namespace": namespace})]


def overview(principal: Principal, namespace: str) -> Overview:
    return overview_of(principal, Target(namespace))


def queue_state(principal: Principal, target: Target) -> QueueState:
    """A queue that nobody has used has a state too, with `known` false."""
    [state] = overview_of(principal, target).queues
    return state


def overview_of(principal: Principal, target: Target) -> Overview:
    """Of a whole namespace, or with only the target's queue in it."""
    principal.require(Permission.VIEW, target.namespace)
    only = None if target.queue is None else [target.queue]
    at, live = holds.read([target.namespace], only)
    return overview_under(principal, Holds(at, live, []), target.namespace, only)


def overview_under(
    principal: Principal, read: Holds, namespace: str, only: Collection[str] | None = None
) -> Overview:
    """Of a whole namespace, or with `only` those queues in it.

    Holds are read before counts and workers. Whatever started before a hold in `read` has
    committed by now, so the queries here cannot miss it.
    """
    principal.require(Permission.VIEW, namespace)
    if not (swept := rows(SWEPT_AT, [namespace])):
        raise NamespaceNotFound(namespace)
    asked = {"namespace": namespace, "only": None if only is None else list(only)}
    states = _States(namespace, read.at)
    alike: dict[Row, LimitValues] = {}  # Most queues have the same limits, and none is changed.
    for row in rows(QUEUES, asked):
        name, gated, forgot, draining, limits_version, on_trial, shares, *values = row
        if (limits := alike.get(key := tuple(values))) is None:
            limits = alike[key] = LimitValues(**dict(zip(FIELDS, values, strict=True)))
        states[name] = QueueState(
            namespace, name, read.at, limits, True, forgot, draining_builds=draining or ()
        )
        states[name].on_trial = on_trial
        if gated:
            states[name].engines.update(map(Engine, json.loads(gated)))
            states[name].limits_version = limits_version
            states[name].shares = {worker: Share(*one) for worker, one in (shares or {}).items()}
    _add_counts(states, rows(COUNTS, asked))
    with_aside = _add_oldest(states)
    workers = list(Worker.objects.raw(WORKERS, asked))

    here = [hold for hold in read.live if hold.namespace == namespace]
    if only is None:
        held = [hold.queue for hold in here if hold.queue is not None]
        only = set(states).union(held, *(worker.queues for worker in workers))
    queues = {name: states[name] for name in sorted(only)}
    found = [hold for hold in here if hold.queue is None or hold.covered(queues)]
    for hold in found:
        for name in hold.covered(queues):
            queues[name].holds.append(hold)
    for worker in workers:
        _add_worker(worker, [queues[name] for name in worker.queues if name in queues], read.at)
    if with_aside:
        _add_unknown_tasks(states, with_aside)
    add_stopping(namespace, queues)
    add_paused_work(namespace, queues.values())
    gated = [queue.name for queue in queues.values() if queue.gated_engines]
    for name, failed in failed_by_queue(namespace, gated).items():
        queues[name].failed_on_gates = failed
    for queue in queues.values():
        queue.add_up()
        queue.troubles = list(troubles(queue))
    return Overview(namespace, read.at, found, list(queues.values()), swept[0][0])


class _States(dict[str, QueueState]):
    """By name. A queue with no row has the defaults."""

    def __init__(self, namespace: str, at: datetime) -> None:
        self.namespace, self.at = namespace, at

    def __missing__(self, name: str) -> QueueState:
        self[name] = QueueState(self.namespace, name, self.at, LimitValues(**DEFAULTS), False)
        return self[name]


def _add_counts(states: _States, counted: list[Row]) -> None:
    for name, engine_name, job_state, total, entered in counted:
        state, engine = states[name], ENGINES[engine_name]
        if engine not in GATED:  # A gated engine's counts stay after it has been forgotten.
            state.engines.add(engine)
        state.counts[job_state] = state.counts.get(job_state, 0) + total
        state.entered[job_state] = state.entered.get(job_state, 0) + entered
        if job_state == "waiting" and total:
            state.engines_waiting.add(engine)


def _add_oldest(states: _States) -> list[tuple[str, str]]:
    """Returns the queues and engines that have jobs set aside that wait for a worker."""
    with_aside: list[tuple[str, str]] = []
    if waiting := {name for name, state in states.items() if state.engines_waiting}:
        now = states.at.timestamp()
        found = rows(OLDEST, [states.namespace, min(waiting), max(waiting)])
        for name, since, group_since, narrow_since, engines in found:
            if name in waiting:
                states[name].oldest_wait_seconds = _seconds(since, now)
                states[name].group_wait_seconds = _seconds(group_since, now)
                states[name].narrow_wait_seconds = _seconds(narrow_since, now)
                with_aside += ((name, engine) for engine in set(engines or ()))
    return with_aside


def _seconds(since: float | None, now: float) -> float | None:
    return None if since is None else max(0.0, round(now - since, 6))


def _add_unknown_tasks(states: _States, with_aside: list[tuple[str, str]]) -> None:
    found = unknown_tasks.set_aside(states.namespace, with_aside)
    for (name, engine, task), known_to in sorted(found.items()):
        able = {worker.name for worker in states[name].able_workers if worker.engine == engine}
        if able and able.isdisjoint(known_to):
            states[name].unknown_tasks.setdefault(engine, []).append(task)


def _add_worker(worker: Worker, queues: list[QueueState], at: datetime) -> None:
    """The queues have their holds already, which a gate's report is compared with."""
    engine, silent = Engine(worker.engine), worker.is_silent(at)
    for queue in queues:
        if worker.gone_at is None or engine not in GATED:
            queue.engines.add(engine)
        if worker.gone_at is not None:
            if engine in GATED:
                report = worker.details["queues"][queue.name]
                queue.former_gates.append(Gate(worker, report, silent=True, confirmed=False))
            continue
        queue.workers.append(worker)
        if not silent:
            queue.live_workers.append(worker)
        if engine in GATED:
            report = worker.details["queues"][queue.name]
            stopped = any(hold.version in report["stopped_for"] for hold in queue.holds)
            confirmed = stopped and not silent and not worker.broken
            limited = report.get("limits", {}).get("version") == queue.limits_version
            if engine in MAX_WORKERS.enforced_by and worker.name in queue.shares:
                limited = limited and queue.shares[worker.name].counted
            queue.gates.append(Gate(worker, report, silent, confirmed, limited))
