"""A race that chance seldom stages: a zombie reports while its job's next attempt is running."""

import re

from chaos import plan, tasks
from chaos.database import Database
from chaos.load import Load
from chaos.processes import Fleet, Process
from chaos.waiting import wait_for

JOB = "SELECT id FROM deck_job WHERE queue = %s AND payload::json #>> '{args,0,number}' = %s"


def overtake(fleet: Fleet, database: Database, load: Load) -> None:
    staged = False
    while not staged:
        order = load.plain_order()
        if load.enqueue([(tasks.until_released.using(queue_name=plan.STAGED_QUEUE), order)]):
            staged = _stage(fleet, database, order["number"])
        _release(str(order["number"]))  # Even if it was not accepted, it may exist.


def _stage(fleet: Fleet, database: Database, number: int) -> bool:
    """False if another job ended one of the two processes first."""

    def holders() -> list[tuple[int, ...]]:
        """Each attempt so far, with its worker's process id."""
        marks = plan.folder().glob(f"holding-{number}-*")
        return sorted(tuple(map(int, mark.name.split("-")[2:])) for mark in marks)

    def is_over() -> bool:
        return not database.rows(JOB, plan.STAGED_QUEUE, str(number))

    def worker_of(pid: int) -> Process | None:
        return next((w for w in fleet.django if pid in (p.pid for p in w.descendants())), None)

    [(job_id,)] = database.rows(JOB, plan.STAGED_QUEUE, str(number))
    attempt, pid = wait_for("the staged job to start", holders)[0]
    if (worker := worker_of(pid)) is None:
        return False
    with worker.frozen():
        wait_for("a frozen worker's job to start elsewhere", lambda: holders()[1:] or is_over())
        _release(f"{number}-{attempt}")
    refusal = re.compile(rf"results_refused.*\b{job_id}\b")
    wait_for(
        "the zombie to report",
        lambda: refusal.search(worker.output()) or is_over() or not worker_of(pid),
    )
    return sum(worker_of(pid) is not None for _, pid in holders()) == len(holders()) == 2


def _release(name: str) -> None:
    (plan.folder() / f"release-{name}").touch()
