"""Short ways to arrange Deck's state, all through the product's own functions."""

from django.db import connection

from queues.access import Entrance, Principal, Role
from queues.access.roles import PERMISSIONS
from queues.db.targets import Target
from queues.dispatch import claim, enqueue, finish
from queues.models import Engine
from queues.reports.queues import queue_state

PASSWORD = "a long test password"


def principal(role, name=None, namespaces=()):
    name = name or role
    return Principal(
        "test", name, name, Entrance.COMMAND, PERMISSIONS[Role(role)], frozenset(namespaces)
    )


admin = principal("admin")
operator = principal("operator")
colleague = principal("operator", "on-call")


def target(queue="default", namespace="default"):
    return Target(namespace, queue)


def state(queue="default", namespace="default"):
    return queue_state(admin, Target(namespace, queue))


def add_jobs(count=1, queue="default", namespace="default", engine=Engine.DJANGO, **fields):
    """The new jobs' ids. `fields` are a payload, a nonce, a reference and those of `Kind`."""
    payload, nonce = fields.pop("payload", '{"args":[],"kwargs":{}}'), fields.pop("nonce", 0)
    reference = fields.pop("reference", None)
    job = ({"queue": queue, "task": "tests.support.tasks.echo"} | fields, payload, nonce)
    if count == 1:
        return [enqueue.enqueue(namespace, engine, job, reference)[0]]
    return [added[0] for added in enqueue.enqueue_many(namespace, engine, [job] * count)]


def take(
    slots=1, queue="default", namespace="default", worker="worker", request_id=None, alone=None
):
    """The leases that a Django worker's claim wins."""
    claimer = claim.Claimer(namespace, Engine.DJANGO, worker, alone=alone)
    return claim.claim(claimer, queue, slots, request_id).leases


def succeed(*leases, result="null"):
    return finish.finish({"id": one.id, "attempt": one.attempt, "result": result} for one in leases)


def fail(*leases, kind="builtins.ValueError", message="it broke"):
    error = finish.error(kind, message, f"Traceback (most recent call last):\n{kind}: {message}")
    return finish.finish({"id": one.id, "attempt": one.attempt, "error": error} for one in leases)


def report(leases, **fields):
    return finish.finish({"id": one.id, "attempt": one.attempt, **fields} for one in leases)


def snooze(*leases, seconds=0):
    return report(leases, snooze=seconds)


def give_back(*leases):
    return report(leases, unbegun=True)


def crash(*leases):
    """As the supervisor reports jobs whose process died."""
    error = finish.error("worker_crashed", "Its process died of SIGSEGV.")
    return report(leases, error=error, alone=len(leases) > 1)


def backdate(table, seconds, *columns):
    """Move stored times into the past, in place of waiting."""
    changes = ", ".join(f"{column} = {column} - interval '{seconds} s'" for column in columns)
    with connection.cursor() as cursor:
        cursor.execute(f'UPDATE "{table}" SET {changes}')
