"""The gated workers' part of a run, from start to calm."""

import time
from concurrent.futures import ThreadPoolExecutor

from chaos import plan
from chaos.api import Api
from chaos.database import Database
from chaos.gated.controls import MOVES, GateOperator
from chaos.gated.fleet import GatedFleet, GatedWorker
from chaos.gated.load import GatedLoad, notes
from chaos.records import Evidence
from chaos.waiting import PATIENCE_SECONDS

# Only gates that are certainly dead. Deck's word is void if a live one is forgotten.
DEAD_GATES = """
    SELECT name FROM deck_worker
    WHERE engine IN ('celery', 'rq') AND gone_at IS NULL AND build = ANY (%s)
"""


class Scene:
    def __init__(
        self, database: Database, evidence: Evidence, seed: int, urls: list[str], token: str
    ) -> None:
        self.database, self.gated = database, evidence.gated
        self.fleet = GatedFleet(urls, token)
        self.load = GatedLoad(self.fleet.url, self.gated.sent)
        self.unconfirmed = set(MOVES)  # Those that Deck has yet to confirm once.
        self.operators = [
            GateOperator(queue, seed, Api(urls, n), evidence, self.unconfirmed, self._dead_gates)
            for n, queue in enumerate(plan.GATED_QUEUES)
        ]

    def drain(self) -> None:
        """Then stops the workers. Jobs that never finish are left for the checker to name."""
        for worker in self.fleet.workers:
            self.gated.kills[worker.engine] += worker.killed_at
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (self.load.waiting() or self._awaited()) and time.monotonic() < deadline:
            time.sleep(0.3)
        with ThreadPoolExecutor() as pool:
            list(pool.map(GatedWorker.stop, self.fleet.workers))

    def collect(self) -> None:
        """Call this once the workers have stopped."""
        self.gated.runs = sorted(notes(), key=lambda run: run.at)
        self.gated.in_broker = self.load.waiting() | self.load.unacknowledged()

    def _dead_gates(self) -> list[str]:
        builds = [build for worker in self.fleet.workers for build in worker.past_builds]
        return [name for (name,) in self.database.rows(DEAD_GATES, builds)]

    def _awaited(self) -> bool:
        """Whether a job that no kill can have taken has yet to end."""
        ended = {run.number for run in notes() if run.event == "succeeded"}
        unended = (self.gated.sent[number] for number in self.gated.sent.keys() - ended)
        return any(job.at > max(self.gated.kills[job.engine], default=0) for job in unended)
