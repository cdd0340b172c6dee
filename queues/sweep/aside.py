"""Sets jobs aside while a live worker cannot take them, and brings them back once all can.

Claims do both for themselves. This is for the workers that make none, because nothing is ready for
them, and would read past the same jobs each time that they look.
"""

from collections import defaultdict

from queues.db.queries import IN_INDEX_ORDER, rows
from queues.dispatch.known_tasks import QueuedTask, who_knows

BATCH = 5000

# Other jobs flow past those that no worker takes, which therefore end up first.
FIRST_JOBS = """
    SELECT namespace, queue, engine, job.task, job.aside_for FROM deck_counts() counted, LATERAL (
        (
            SELECT task, aside_for FROM deck_job j
            WHERE j.namespace = counted.namespace AND j.queue = counted.queue
                AND j.engine = counted.engine AND j.state = 'waiting' AND NOT aside
            ORDER BY priority DESC, ready_at, id LIMIT 1
        )
        UNION ALL
        SELECT task, aside_for FROM deck_first_aside(namespace, queue, engine)
    ) job
    WHERE state = 'waiting' AND total > 0
"""
SET_ASIDE = """
    SELECT deck_set_aside(namespace, %(queue)s, engine, deck_known_tasks(worker))
    FROM deck_worker worker WHERE namespace = %(namespace)s AND name = %(worker)s
"""
BRING_BACK = """
    SELECT deck_bring_back(%(namespace)s, %(queue)s, %(engine)s, ARRAY[%(reason)s], %(most)s)
"""


def move_jobs() -> bool:
    rows(IN_INDEX_ORDER)
    first_jobs: dict[str, list[tuple[QueuedTask, str | None]]] = defaultdict(list)
    for namespace, queue, engine, task, reason in rows(FIRST_JOBS):
        first_jobs[namespace].append((QueuedTask(queue, engine, task), reason))

    moved = 0
    for namespace, jobs in first_jobs.items():
        knowledge = who_knows(namespace, {task for task, _ in jobs})
        for task, reason in jobs:
            if task not in knowledge:
                continue
            worker = knowledge[task].unknown_to
            params = {"namespace": namespace, "worker": worker, "reason": reason, "most": BATCH}
            if worker and not reason:
                moved += sum(count for (count,) in rows(SET_ASIDE, params | task._asdict()))
            elif reason and not worker:
                moved += rows(BRING_BACK, params | task._asdict())[0][0]
            if moved >= BATCH:
                return True
    return False
