"""The task behind a clause of the verdict, where there is just one."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.db.targets import Target
from queues.dispatch.gate_totals import OTHER
from queues.reports.findings import Finding
from queues.reports.queues import Overview
from queues.reports.tasks import IS_RECENT
from queues.reports.verdict import Clause, verdict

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


def verdict_with_tasks(
    principal: Principal, read: Overview, found: dict[str, list[Finding]], narrow: Iterable[Target]
) -> list[Clause]:
    """`narrow` are the tasks and groups with a pause or a limit, which are meant to wait."""
    principal.require(Permission.VIEW, read.namespace)
    narrow_tasks = {target.task for target in narrow}
    return [replace(clause, task=_task(read, clause, narrow_tasks)) for clause in verdict(found)]


def _task(read: Overview, clause: Clause, narrow_tasks: Collection[str | None]) -> str:
    if clause.finding not in QUERIES or not clause.named:
        return ""
    waiting = sum(queue.waiting.at_least for queue in read.queues if queue.name in clause.named)
    asked = {"namespace": read.namespace, "queues": clause.named, "at": read.at, "waiting": waiting}
    for task, its, everyones in rows(QUERIES[clause.finding], asked):
        excused = clause.finding is Finding.BEHIND and task in narrow_tasks
        if its > 0 and its >= SHARE * float(everyones) and task != OTHER and not excused:
            return str(task)
    return ""
