"""For a project's own tests."""

from __future__ import annotations

from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import suppress
from contextvars import Context
from datetime import timedelta
from typing import Any

from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.db.models import F, Min

from queues.db.queries import now
from queues.db.transactions import joining
from queues.dispatch import finish
from queues.dispatch.claim import Claimer, claim
from queues.models import Engine, Job, State
from queues.sweep import recovery
from queues.tasks.backend import DeckBackend
from queues.tasks.compat import TaskResult, task_backends
from queues.tasks.stopping import current_run
from queues.tasks.testing.commits import as_if_committed
from queues.tasks.worker.runs import Run, Source

__all__ = ["run_jobs"]

WORKER = "run_jobs"
# Any other, such as Ctrl-C or a test runner's timeout, is meant for the caller.
A_TASKS_OWN = (Exception, SystemExit, CancelledError)


def run_jobs(
    *, raise_errors: bool = False, ahead: timedelta = timedelta(0), limit: int = 1000
) -> list[TaskResult[Any]]:
    """Run due jobs on this thread, one at a time, until none can start.

    Returns a result for each attempt, in order. `raise_errors` raises the first error of a task,
    once it is recorded. `ahead` also runs what would become due in that time, without waiting.
    After `limit` attempts, it raises if yet another job is due.
    """
    if not isinstance(ahead, timedelta):
        raise TypeError(f"`ahead` takes a timedelta, not {type(ahead).__name__}.")
    aliases = _aliases()
    results: list[TaskResult[Any]] = []
    for number, run in enumerate(_claims(list(aliases), ahead)):
        if number >= limit:
            run.give_back()
            _report(run)
            raise RuntimeError(
                f"Jobs are still due after {limit} attempts, and the next is of {run.lease.task}. "
                "If no task snoozes or enqueues itself for ever, pass a higher `limit`."
            )
        cause = Context().run(_attempt, run, aliases[run.source.namespace])
        _report(run)
        failed = "error" in run.report
        if cause is not None and failed and (raise_errors or not isinstance(cause, A_TASKS_OWN)):
            raise cause
        if hasattr(run, "result"):
            results.append(run.result)
    return results


def _aliases() -> dict[str, str]:
    """A backend for each namespace."""
    backends = [one for one in task_backends.all() if isinstance(one, DeckBackend)]
    if not backends:
        raise ImproperlyConfigured("No backend in TASKS is 'queues.tasks.DeckBackend'.")
    backends.sort(key=lambda one: one.alias == "default")
    return {one.namespace: one.alias for one in backends}


def _claims(namespaces: list[str], ahead: timedelta) -> Iterator[Run]:
    """The queues take turns. Each job is claimed when the last has been reported."""
    jobs = Job.objects.filter(engine=Engine.DJANGO, namespace__in=namespaces)
    scheduled = jobs.filter(state=State.SCHEDULED)
    while True:
        moment, idle = now(), True
        if jobs.filter(overdue_at__lte=moment).exists():
            with transaction.atomic():
                recovery.fail_overdue()
        queues = sorted(jobs.values_list("namespace", "queue").distinct())
        for namespace, queue in queues:
            with joining():
                leases = claim(Claimer(namespace, Engine.DJANGO, WORKER), queue, 1).leases
            for lease in leases:
                idle = False
                yield Run(lease, Source(namespace, queue), WORKER)
        if idle:
            due = scheduled.filter(ready_at__gt=moment).aggregate(at=Min("ready_at"))["at"]
            if due is None or due - moment > ahead:
                return
            ahead -= due - moment
            scheduled.update(ready_at=F("ready_at") - (due - moment))


def _attempt(run: Run, alias: str) -> BaseException | None:
    """What the task raised."""
    current_run.set(run)
    try:
        is_async = run.find_task(alias)
    except Exception as cause:
        run.fail(cause)
        return cause
    if not run.prepare():
        return None
    try:
        with as_if_committed():
            run.send_started()
        with as_if_committed():
            value = async_to_sync(_await)(run) if is_async else run.call()
        run.succeed(value)
    except BaseException as cause:
        run.fail(cause)
        _send_finished(run)
        return cause
    _send_finished(run)
    return None


async def _await(run: Run) -> Any:
    """Its `sync_to_async` calls come back to the test's thread, and so to its connection."""
    return await run.call()


def _send_finished(run: Run) -> None:
    with suppress(Exception, SystemExit), as_if_committed():  # The job has ended, whatever follows.
        run.send_finished()


def _report(run: Run) -> None:
    with joining():
        finish.finish([run.report])
