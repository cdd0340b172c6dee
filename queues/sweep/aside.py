"""Sets jobs aside while a claim cannot take them, and brings them back once all can.

Claims do both for themselves. This is for the workers that make none, because nothing is ready for
them, and would read past the same jobs each time that they look.
"""

from collections import defaultdict
from typing import NamedTuple

from queues.db.queries import IN_INDEX_ORDER, rows
from queues.dispatch.known_tasks import QueuedTask, who_knows

BATCH = 5000

# Other jobs flow past those that no claim takes, which therefore end up first.
FIRST_JOBS = """
    SELECT namespace, queue, engine, job.*
    FROM (
        SELECT namespace, array_agg(queue) AS queues, array_agg(engine) AS engines,
            deck_narrow(namespace, clock_timestamp()) AS narrow
        FROM deck_counts() WHERE state = 'waiting' AND total > 0 GROUP BY 1
    ) counted, unnest(queues, engines) lane (queue, engine), LATERAL (
        (
            SELECT task, aside_for, deck_narrow_obstacle(j, narrow) IS NOT NULL FROM deck_job j
            WHERE j.namespace = counted.namespace AND j.queue = lane.queue
                AND j.engine = lane.engine AND j.state = 'waiting' AND NOT aside
            ORDER BY priority DESC, ready_at, id LIMIT 1
        )
        UNION ALL
        SELECT task, aside_for, narrow -> aside_for = '0'
        FROM deck_first_aside(namespace, queue, engine)
    ) job
"""
NARROW = "deck_narrow(%(namespace)s, clock_timestamp())"
SET_ASIDE = f"""
    SELECT deck_set_aside(%(namespace)s, %(queue)s, %(engine)s, (
        SELECT deck_known_tasks(worker) FROM deck_worker worker
        WHERE namespace = %(namespace)s AND name = %(worker)s
    ), {NARROW})
"""
BRING_BACK = f"""
    SELECT deck_bring_back(
        %(namespace)s, %(queue)s, %(engine)s, ARRAY[%(reason)s], {NARROW}, %(most)s
    )
"""


class First(NamedTuple):
    task: QueuedTask
    reason: str | None  # None if it is not set aside.
    stopped: bool  # By a pause or a limit of its task or group.


def move_jobs() -> bool:
    rows(IN_INDEX_ORDER)
    first_jobs: dict[str, list[First]] = defaultdict(list)
    for namespace, queue, engine, task, reason, stopped in rows(FIRST_JOBS):
        first_jobs[namespace].append(First(QueuedTask(queue, engine, task), reason, bool(stopped)))

    moved = 0
    for namespace, jobs in first_jobs.items():
        knowledge = who_knows(namespace, {job.task for job in jobs})
        for task, reason, stopped in jobs:
            worker = knowledge[task].unknown_to if task in knowledge else None
            params = {"namespace": namespace, "worker": worker, "reason": reason, "most": BATCH}
            if reason is None:
                move = SET_ASIDE if worker or stopped else None
            elif reason.startswith("unknown/"):
                move = BRING_BACK if task in knowledge and not worker else None
            else:
                move = None if stopped else BRING_BACK
            if move:
                moved += rows(move, params | task._asdict())[0][0]
            if moved >= BATCH:
                return True
    return False
