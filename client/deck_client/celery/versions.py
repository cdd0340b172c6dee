"""The versions of Celery that the gate supports, and all that differs between them."""

from typing import Any

import celery
import kombu

from deck_client.gate.libraries import require_version, version

# The gate reads the private state of both, which any minor release may change.
OLDEST, NEWEST = "5.3", "5.7"


def check_versions() -> None:
    for library in (celery, kombu):
        require_version(library, OLDEST, NEWEST)


def pool_size(pool: Any) -> int:
    """Before 5.7, the gevent pool's `num_processes` counts only the greenlets that are running."""
    return int(pool._pool.size if pool.is_green else pool.num_processes)


def adapt(consumer: Any) -> None:
    """Make an older worker keep the records that the gate reads. Call it once, before consuming."""
    if version(celery) < (5, 7):
        _select_only_consumed_queues(consumer.app.amqp.queues)
        _select_added_queues(consumer)
        if consumer.pool.uses_semaphore:  # only prefork does
            _follow_tasks_across_a_reconnect(consumer.pool)


def _select_only_consumed_queues(queues: Any) -> None:
    """Without `-Q`, every queue that a task sends to would count as consumed."""
    if queues.consume_from is queues:
        queues.select(list(queues))


def _select_added_queues(consumer: Any) -> None:
    """`add_consumer` would consume a queue that the app already knows, and not record it."""
    add_task_queue, queues = consumer.add_task_queue, consumer.app.amqp.queues

    def add(queue: str, *arguments: Any, **options: Any) -> None:
        if queue in queues:
            queues.select_add(queues[queue])
        add_task_queue(queue, *arguments, **options)

    consumer.add_task_queue = add


def _follow_tasks_across_a_reconnect(pool: Any) -> None:
    """The pool would forget its running tasks, which would then count as running for ever."""
    flush, jobs = pool.flush, pool._pool._cache

    def flush_unstarted() -> None:
        started = {key: job for key, job in jobs.items() if job._accepted}
        flush()
        jobs.update({key: job for key, job in started.items() if not job.ready()})

    pool.flush = flush_unstarted
