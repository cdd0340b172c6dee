"""The broker, the workers, and their faults."""

import shutil
import time
from contextlib import suppress
from random import Random
from subprocess import TimeoutExpired

from chaos import plan
from chaos.processes import MODULE, Process, reserve_port
from chaos.waiting import Stuck, wait_for

POOLS = ("prefork", "threads")
RQ_CLASSES = ("GatedWorker", "GatedSimpleWorker")


class GatedWorker(Process):
    """Each of its lives reports another build, by which a dead one's gate can be found."""

    def __init__(self, engine: str, name: str, argv: list[str], ready: str, **env: str) -> None:
        name = f"{engine}-{name}"
        super().__init__(name, [*MODULE, *argv], ready, {**env, "DECK_BUILD": name})
        self.engine = engine
        self.killed_at: list[float] = []
        self.past_builds: list[str] = []

    def stop(self) -> None:
        """Once it has stopped working, RQ may wait a minute for its own pub/sub thread."""
        self.serving, child = False, self.child
        if child and self.engine == "rq":
            seen = len(self.output())
            child.terminate()
            wait_for(f"{self.name} to stop", lambda: "unsubscribing" in self.output()[seen:])
            with suppress(TimeoutExpired):
                child.wait(2)
            self.kill()
        super().stop()

    def next_life(self) -> None:
        self.past_builds.append(self.env["DECK_BUILD"])
        self.env = {**self.env, "DECK_BUILD": f"{self.name}-{len(self.past_builds)}"}


class GatedFleet:
    def __init__(self, deck_urls: list[str], token: str) -> None:
        if (program := shutil.which("redis-server")) is None:
            raise Stuck("The run needs redis-server.")
        self._port = reserve_port()
        port = str(self._port.getsockname()[1])
        self.url = f"redis://127.0.0.1:{port}/0"
        argv = [program, "--bind", "127.0.0.1", "--port", port, "--save", ""]
        self.redis = Process("redis", [*argv, "--dir", str(plan.folder())], "Ready to accept", {})
        decks = [{"DECK_URL": url, "DECK_TOKEN": token} for url in deck_urls]
        self.celery = [
            GatedWorker("celery", pool, self._celery(pool), "worker_started", **deck)
            for pool, deck in zip(POOLS, decks, strict=True)
        ]
        self.rq = [
            GatedWorker("rq", name, self._rq(name), "Listening on", **deck)
            for name, deck in zip(RQ_CLASSES, decks, strict=True)
        ]
        self.workers = [*self.celery, *self.rq]

    def close(self) -> None:
        for process in (*self.workers, self.redis):
            process.close()
        self._port.close()

    def _celery(self, pool: str) -> list[str]:
        return [
            *("celery", "--app=chaos.gated.celery_app", f"--broker={self.url}", "worker"),
            *(f"--pool={pool}", f"--concurrency={plan.CELERY_SLOTS}", f"--hostname={pool}"),
            *("--queues", ",".join(plan.GATED_QUEUES), "--without-mingle", "--without-gossip"),
        ]

    def _rq(self, name: str) -> list[str]:
        return [
            *("rq.cli", "worker", f"--url={self.url}", f"--worker-class=deck_client.rq.{name}"),
            *("--dequeue-strategy=round_robin", *plan.GATED_QUEUES),
        ]


def kill(workers: list[GatedWorker], random: Random) -> None:
    """With its pool, as when its machine dies."""
    worker = random.choice(workers)
    worker.kill_all()
    worker.killed_at.append(time.time())
    _replace(worker, random)


def restart(workers: list[GatedWorker], random: Random) -> None:
    worker = random.choice(workers)
    worker.stop()
    _replace(worker, random)


def _replace(worker: GatedWorker, random: Random) -> None:
    time.sleep(random.uniform(0, 2))
    worker.next_life()
    worker.start()
