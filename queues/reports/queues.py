"""Every queue's state, for pages, the API and metrics alike, in a fixed number of queries."""

from dataclasses import dataclass
from datetime import datetime

from queues.access import Permission, Principal
from queues.dispatch import holds
from queues.dispatch.database import rows
from queues.dispatch.holds import Hold
from queues.dispatch.targets import Target
from queues.errors import NamespaceNotFound
from queues.models import Engine, Namespace, Queue, Worker
from queues.reports.queue_state import QueueState

SWEEP_IS_LATE_SECONDS = 15

COUNTS = """
    SELECT queue, engine, state, total, entered,
        CASE WHEN state = 'waiting' AND total > 0 THEN deck_oldest_waiting(namespace, queue) END
    FROM deck_counts()
    WHERE namespace = %(namespace)s AND (%(queue)s::text IS NULL OR queue = %(queue)s)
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
        """For `shown` in a control on the whole namespace."""
        return holds.fingerprint(self.namespace_holds, Queue())

    @property
    def stopped(self) -> bool:
        """The whole namespace is held, and nothing in it can start."""
        settled = any(hold.settled for hold in self.namespace_holds)
        return settled and all(queue.stopped for queue in self.queues)

    @property
    def drained(self) -> bool:
        return self.stopped and all(queue.drained for queue in self.queues)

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


def overview(principal: Principal, namespace: str) -> Overview:
    return overview_of(principal, Target(namespace))


def queue_state(principal: Principal, target: Target) -> QueueState:
    """A queue that nobody has used has a state too, with `known` false."""
    [state] = overview_of(principal, target).queues
    return state


def overview_of(principal: Principal, target: Target) -> Overview:
    """Of a whole namespace, or with only the target's queue in it."""
    namespace, only = target.namespace, target.queue
    principal.require(Permission.VIEW, namespace)
    if not (swept := rows(SWEPT_AT, [namespace])):
        raise NamespaceNotFound(namespace)
    # Holds are read before counts and workers. Whatever started before a hold seen here has
    # committed by now, so the later queries cannot miss it.
    at, found = holds.read([namespace], None if only is None else [only])
    stored = Queue.objects.filter(namespace=namespace)
    workers = Worker.objects.filter(namespace=namespace).order_by("name")
    if only is not None:
        stored, workers = stored.filter(name=only), workers.filter(queues__contains=[only])
    states = {
        row.name: QueueState(row, at, engines=set(map(Engine, row.gated_engines))) for row in stored
    }

    def state_of(name: str) -> QueueState:
        if name not in states:
            states[name] = QueueState(Queue(namespace=namespace, name=name), at)
        return states[name]

    if only is not None:
        state_of(only)
    for name, engine, job_state, total, entered, oldest in rows(
        COUNTS, {"namespace": namespace, "queue": only}
    ):
        state = state_of(name)
        state.engines.add(Engine(engine))
        state.counts[job_state] += total
        state.entered[job_state] += entered
        state.oldest_waiting_at = oldest or state.oldest_waiting_at
        if job_state == "waiting" and total:
            state.engines_waiting.add(Engine(engine))
    for worker in workers:
        engine = Engine(worker.engine)
        for name in worker.queues if only is None else [only]:
            state = state_of(name)
            if worker.gone_at is None or not engine.gated:
                state.engines.add(engine)
            if worker.gone_at is None:
                state.workers.append(worker)
    for hold in found:
        if hold.queue is not None:
            state_of(hold.queue)
    for hold in found:
        for state in states.values() if hold.queue is None else [states[hold.queue]]:
            state.holds.append(hold)
    return Overview(namespace, at, found, [states[name] for name in sorted(states)], swept[0][0])
