"""One PostgreSQL at default durability, and a fresh database and processes for every trial."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import psutil
import psycopg

from bench.results import rate
from bench.systems import record
from deck.postgres.cluster import Cluster

PASSWORD = secrets.token_urlsafe()
SECRET_KEY = secrets.token_urlsafe(48)
PATIENCE_SECONDS = 900
HOST_SETTINGS = "bench.systems.host_settings"
TASK_MODULES = ("tasks", "async_tasks", "group_tasks", "unique_tasks")


class System(NamedTuple):
    module: str
    finishes: str  # SQL for the time of each finish that the system has recorded.


SYSTEMS = {
    "deck": System(
        "django_tasks", "SELECT finished_at FROM deck_finished_job WHERE state = 'succeeded'"
    ),
    "pgqueuer": System(
        "pgqueuer_app", "SELECT created FROM pgqueuer_log WHERE status = 'successful'"
    ),
    "procrastinate": System(
        "procrastinate_app", "SELECT at FROM procrastinate_events WHERE type = 'succeeded'"
    ),
    "django-tasks-db": System(
        "django_tasks", "SELECT finished_at FROM django_tasks_database_dbtaskresult"
    ),
    "steady-queue": System("django_tasks", "SELECT finished_at FROM steady_queue_job"),
    "dj-queue": System("django_tasks", "SELECT finished_at FROM dj_queue_jobs"),
}


def wait_for(condition: Callable[[], Any], every: float = 0.25) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(condition)
        time.sleep(every)
    return value


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Trial:
    def __init__(self, system: str, url: str, folder: Path) -> None:
        self.system, self.folder = system, folder
        self.records, self.end_records = folder / "records", folder / "ends"
        self.records.mkdir()
        self.end_records.mkdir()
        self.children: list[subprocess.Popen[bytes]] = []
        self.database = psycopg.connect(url, autocommit=True)
        settings = "deck.settings" if system == "deck" else HOST_SETTINGS
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("DECK_")},
            "BENCH_ENDS": str(self.end_records),
            "BENCH_RECORDS": str(self.records),
            "BENCH_SYSTEM": system,
            "DATABASE_URL": url,
            "DECK_DATA_DIR": str(folder / "data"),
            "DECK_SECRET_KEY": SECRET_KEY,
            "DJANGO_SETTINGS_MODULE": settings,
        }

    def use_host_project(self, connections: Literal["default", "pool"]) -> None:
        """The same Django project and database settings, whichever the system."""
        self.env |= {"DJANGO_SETTINGS_MODULE": HOST_SETTINGS, "BENCH_CONNECTIONS": connections}

    def _argv(self, function: str, arguments: dict[str, Any]) -> list[str]:
        return ["bench.systems", SYSTEMS[self.system].module, function, json.dumps(arguments)]

    def run(self, *argv: str) -> str:
        done = subprocess.run(
            [sys.executable, "-m", *argv], env=self.env, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{self.system}: {argv} failed:\n{done.stderr}")
        return done.stdout.strip()

    def call(self, function: str, **arguments: Any) -> Any:
        return json.loads(self.run(*self._argv(function, arguments)).splitlines()[-1])

    def spawn(self, *argv: str) -> psutil.Process:
        with (self.folder / "log").open("ab") as log:
            child = subprocess.Popen(
                [sys.executable, "-m", *argv],
                env=self.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.children.append(child)
        return psutil.Process(child.pid)

    def start_workers(
        self,
        processes: int = 1,
        *,
        concurrency: int,
        queues: Sequence[str] = ("default",),
        children: int = 1,
    ) -> list[psutil.Process]:
        """`processes` separate commands. Each of Deck's supervises `children`."""
        argv = self._argv("work", {"concurrency": concurrency})
        if self.system == "deck":
            hosted = self.env["DJANGO_SETTINGS_MODULE"] == HOST_SETTINGS
            argv = ["django", "deck_worker"] if hosted else ["deck", "worker"]
            argv += [f"--concurrency={concurrency}", f"--processes={children}", "--queue", *queues]
            argv += [f"--import=bench.systems.{module}" for module in TASK_MODULES]
        workers = [self.spawn(*argv) for _ in range(processes)]
        if self.system == "deck":
            wait_for(lambda: self._workers_started() >= processes * children)
        time.sleep(2 + processes / 2)  # Start-up is not what is timed.
        return workers

    def _require_running(self) -> None:
        if any(child.poll() is not None for child in self.children):
            raise RuntimeError(f"{self.system} exited:\n{(self.folder / 'log').read_text()}")

    def _workers_started(self) -> int:
        self._require_running()
        return (self.folder / "log").read_text().count("worker_started")

    def one(self, sql: str, *params: Any) -> tuple[Any, ...]:
        return self.database.execute(sql, params or None).fetchone()

    def starts(self, count: int) -> dict[int, float]:
        """When each of `count` jobs started, once all have. Fails unless each ran just once."""
        return self._each_once(self.records, count)

    def ends(self, count: int) -> dict[int, float]:
        """The same for their ends, where the handler records those."""
        return self._each_once(self.end_records, count)

    def _each_once(self, folder: Path, count: int) -> dict[int, float]:
        def all_ran() -> bool:
            self._require_running()
            return record.count(folder) >= count

        wait_for(all_ran)
        time.sleep(0.5)  # For any second run of a job to be written down.
        found = record.read(folder)
        if Counter(number for number, _ in found) != Counter(range(count)):
            raise AssertionError(f"{self.system} did not run every job exactly once.")
        return dict(found)

    def drain_rate(self, count: int) -> float:
        """Jobs a second, from the first start to the last finish that the database recorded."""
        first = min(self.starts(count).values())
        sql = f"SELECT count(at), max(at) FROM ({SYSTEMS[self.system].finishes}) finishes (at)"
        wait_for(lambda: self.one(sql)[0] >= count)
        return rate(count, self.one(sql)[1].timestamp() - first)

    def close(self) -> None:
        for child in self.children:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        self.database.close()


class Rig:
    def __init__(self, folder: Path, url: str, rounds: int, scale: float, only_deck: bool) -> None:
        self.folder, self.url, self.rounds, self.scale = folder, url, rounds, scale
        self.only_deck = only_deck
        self.server = psycopg.connect(url, autocommit=True)
        self.installed: set[str] = set()

    def size(self, full: int) -> int:
        return max(1, int(full * self.scale))

    def peers(self, *names: str) -> tuple[str, ...]:
        """Those of them that this run includes."""
        return () if self.only_deck else names

    @contextmanager
    def _trial_on(self, system: str, database: str) -> Iterator[Trial]:
        url = urlsplit(self.url)._replace(path=f"/{database}").geturl()
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            trial = Trial(system, url, Path(folder))
            try:
                yield trial
            finally:
                trial.close()

    @contextmanager
    def trial(self, system: str) -> Iterator[Trial]:
        template, database = system.replace("-", "_"), f"trial_{secrets.token_hex(4)}"
        if system not in self.installed:
            self.server.execute(f"CREATE DATABASE {template}")
            with self._trial_on(system, template) as first:
                first.call("install", password=PASSWORD)
            self.installed.add(system)
        self.server.execute(f"CREATE DATABASE {database} TEMPLATE {template}")
        with self._trial_on(system, database) as trial:
            yield trial
        self.server.execute(f"DROP DATABASE {database} WITH (FORCE)")


@contextmanager
def start(rounds: int, scale: float, only_deck: bool = False) -> Iterator[Rig]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="deck-bench-")))
        cluster = Cluster(folder / "cluster")
        stack.callback(cluster.stop)
        cluster.start()
        yield Rig(folder, cluster.url, rounds, scale, only_deck)
