"""A race that chance seldom stages: a zombie reports while its job's next attempt is running."""

import re

from chaos import plan, tasks
from chaos.database import Database
from chaos.load import Load
from chaos.processes import Fleet
from chaos.waiting import wait_for

JOB = "SELECT id FROM deck_job WHERE queue = %s AND payload::json #>> '{args,0,number}' = %s"


def overtake(fleet: Fleet, database: Database, load: Load) -> None:
    number = wait_for("a job to be accepted", lambda: _enqueue(load))

    def holders() -> list[tuple[int, ...]]:
        """Each attempt so far, with its worker's process id."""
        marks = plan.folder().glob(f"holding-{number}-*")
        return sorted(tuple(map(int, mark.name.split("-")[2:])) for mark in marks)

    def live_id() -> list[tuple[int]]:
        return database.rows(JOB, plan.STAGED_QUEUE, str(number))

    attempt, pid = wait_for("the staged job to start", holders)[0]
    [(job_id,)] = live_id()
    [worker] = [one for one in fleet.django if pid in (p.pid for p in one.descendants())]
    with worker.frozen():
        wait_for("a frozen worker's job to start elsewhere", lambda: holders()[1:])
        _release(f"{number}-{attempt}")
    refusal = re.compile(rf"results_refused.*\b{job_id}\b")
    wait_for("the zombie to report", lambda: refusal.search(worker.output()) or not live_id())
    _release(str(number))


def _enqueue(load: Load) -> int | None:
    order = load.plain_order()
    if load.enqueue([(tasks.until_released.using(queue_name=plan.STAGED_QUEUE), order)]):
        return order["number"]
    _release(str(order["number"]))  # It may exist all the same.
    return None


def _release(name: str) -> None:
    (plan.folder() / f"release-{name}").touch()
