"""The run's web and worker processes. Only they and their descendants are ever signalled."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from chaos import plan
from chaos.records import Harm
from chaos.waiting import Stuck, wait_for

ROOT = Path(__file__).parents[1]
MODULE = (sys.executable, "-u", "-m")
DJANGO_WORKERS = 3
SLOTS = 20


class Process:
    def __init__(
        self, name: str, arguments: Sequence[str], ready: str, env: Mapping[str, str]
    ) -> None:
        self.name, self.arguments, self.ready, self.env = name, arguments, ready, env
        self.more_arguments: list[str] = []
        self.harms: list[Harm] = []
        self._orphans: list[psutil.Process] = []  # They should have died with it.
        self.log = plan.folder() / f"{name}.log"
        self.log.touch()
        self.child: subprocess.Popen[bytes] | None = None
        self.serving = self.closed = False
        self._launching = threading.Lock()

    def start(self) -> None:
        """As a service manager would, it tries again if the database was away at start-up."""
        seen = len(self.output())

        def is_ready() -> bool:
            with self._launching:
                if self.closed:
                    raise Stuck("The run is over.")
                if self.child is None or self.child.poll() is not None:
                    self._launch()
            return self.ready in self.output()[seen:]

        wait_for(f"{self.name} to start", is_ready)
        self.serving = True

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def has_crashed(self) -> bool:
        child = self.child
        return bool(child and child.poll() is not None and self.serving and child is self.child)

    def kill(self) -> None:
        """Its own process group only. A supervisor's children must die of that."""
        self.serving = False
        self._signal(signal.SIGSTOP)  # So that it starts no more.
        descendants = self.descendants()
        self._orphans += descendants
        self._note([self.child, *descendants], "killed", time.time())
        self._signal(signal.SIGKILL)
        if child := self.child:
            child.wait()
        self.child = None

    def kill_all(self) -> None:
        self.kill()
        send(self._orphans, signal.SIGKILL)

    def kill_descendant(self, victim: psutil.Process) -> None:
        self._note([victim], "killed", time.time())
        send([victim], signal.SIGKILL)

    def stop(self) -> None:
        self.serving = False
        if child := self.child:
            child.terminate()
            wait_for(f"{self.name} to stop", lambda: child.poll() is not None)
        self.child = None

    @contextmanager
    def frozen(self) -> Iterator[None]:
        began = time.time()
        self._signal(signal.SIGSTOP)  # First, so that it starts no more.
        descendants = self.descendants()
        try:
            send(descendants, signal.SIGSTOP)
            yield
        finally:
            send(descendants, signal.SIGCONT)
            self._signal(signal.SIGCONT)
            self._note([self.child, *descendants], "frozen", began, time.time())

    def descendants(self) -> list[psutil.Process]:
        """A supervisor's children have process groups of their own."""
        with suppress(psutil.NoSuchProcess):
            if child := self.child:
                return psutil.Process(child.pid).children(recursive=True)
        return []

    def close(self) -> None:
        """Kill it, and keep a fault that is under way from starting it again."""
        with self._launching:
            self.closed = True
        self.kill_all()

    def _note(
        self,
        victims: list[psutil.Process | subprocess.Popen[bytes] | None],
        kind: str,
        *times: float,
    ) -> None:
        self.harms += [Harm(victim.pid, kind, *times) for victim in victims if victim]

    def _launch(self) -> None:
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                [*self.arguments, *self.more_arguments],
                cwd=ROOT,
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _signal(self, number: int) -> None:
        if child := self.child:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, number)


def is_running(pid: int, since: float) -> bool:
    """Whether the process that had this id at that time still runs."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return process.create_time() < since + 1 and process.status() != psutil.STATUS_ZOMBIE
    return False


def send(processes: Sequence[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Fleet:
    def __init__(self, worker_token: str) -> None:
        self._ports = [reserve_port(), reserve_port()]
        addresses = [f"127.0.0.1:{port.getsockname()[1]}" for port in self._ports]
        self.urls = [f"http://{address}" for address in addresses]
        self.web = [
            Process(
                f"web-{n}",
                [*MODULE, "deck", "serve", "--bind", address],
                "Deck is at",
                {"DECK_WEB_PROCESSES": "1"},
            )
            for n, address in enumerate(addresses, 1)
        ]
        worker = [*MODULE, "deck", "worker", f"--concurrency={SLOTS}"]
        worker += ["--import", "chaos.tasks", "--import", "chaos.stalls", "--queue"]
        self.django = [
            Process(
                f"django-worker-{n + 1}",
                [*worker, *plan.DJANGO_QUEUES, plan.STAGED_QUEUE, plan.SHARED_QUEUE],
                "worker_started",
                {},
            )
            for n in range(DJANGO_WORKERS)
        ]
        self.http = [
            Process(
                f"http-worker-{n}",
                [
                    *MODULE,
                    "chaos.http_worker",
                    "batches" if n == 1 else "singly",
                    queue,
                    *self.urls,
                ],
                "worker_started",
                {"CHAOS_TOKEN": worker_token},
            )
            for n, queue in enumerate(plan.HTTP_QUEUES * 2, 1)
        ]
        self.all = [*self.web, *self.django, *self.http]

    def close(self) -> None:
        for process in self.all:
            process.close()
        for port in self._ports:
            port.close()


def reserve_port() -> socket.socket:
    """Bound but not listening. Linux lets our server bind it too, and hands it to nobody else."""
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    return reserved
