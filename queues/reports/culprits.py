"""The task behind a clause of the verdict, where there is just one."""

from collections.abc import Collection
from dataclasses import replace

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.dispatch.gate_totals import OTHER
from queues.reports.findings import Finding
from queues.reports.queues import Overview
from queues.reports.tasks import IS_RECENT
from queues.reports.verdict import Clause

SHARE = 0.8
MOST_READ = 1000  # So that the overview costs no more for a queue with endless names.

FAILED_ATTEMPTS = f"""
    SELECT task, sum(m.failed), sum(sum(m.failed)) OVER ()
    FROM deck_task_total t JOIN deck_task_minute m ON total_id = t.id
    WHERE namespace = %(namespace)s AND queue = ANY (%(queues)s) AND {IS_RECENT}
    GROUP BY 1 ORDER BY 2 DESC LIMIT 1
"""
WAITING = f"""
    SELECT name, sum(total), %(waiting)s FROM (
        SELECT name, total FROM deck_name_count
        WHERE namespace = %(namespace)s AND kind = 'task' AND queue = ANY (%(queues)s)
            AND state = 'waiting'
        LIMIT {MOST_READ}
    ) some_tasks
    GROUP BY 1 ORDER BY 2 DESC LIMIT 1
"""
QUERIES = {Finding.FAILING: FAILED_ATTEMPTS, Finding.BEHIND: WAITING}


def with_tasks(
    principal: Principal, read: Overview, clauses: list[Clause], restrained: Collection[str | None]
) -> list[Clause]:
    """`restrained` are the tasks with a pause or a limit, which are meant to wait."""
    principal.require(Permission.VIEW, read.namespace)
    return [replace(clause, task=_task(read, clause, restrained)) for clause in clauses]


def _task(read: Overview, clause: Clause, restrained: Collection[str | None]) -> str:
    if clause.finding not in QUERIES or not clause.named:
        return ""
    waiting = sum(queue.waiting.at_least for queue in read.queues if queue.name in clause.named)
    asked = {"namespace": read.namespace, "queues": clause.named, "at": read.at, "waiting": waiting}
    for task, its, everyones in rows(QUERIES[clause.finding], asked):
        excused = clause.finding is Finding.BEHIND and task in restrained
        if its > 0 and its >= SHARE * float(everyones) and task != OTHER and not excused:
            return str(task)
    return ""
