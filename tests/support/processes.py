"""Real child processes on the test database."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from django.conf import settings

from tests.support import free_port, wait_until

ROOT = Path(__file__).parents[2]
PROGRAMS = {"python": [sys.executable], "deck": [sys.executable, "-m", "deck"]}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Child(subprocess.Popen):
    def __init__(self, argv, log, **options):
        self.log = log
        with log.open("wb") as output:
            super().__init__(argv, stdout=output, stderr=output, start_new_session=True, **options)

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for_output(self, text, timeout=90):
        wait_until(lambda: text in self.output() or self.poll() is not None, timeout)
        assert text in self.output()

    def finish(self, timeout=120, status=0):
        """Wait for the exit, check its status, and return the output."""
        assert self.wait(timeout) == status, self.output()
        return self.output()

    def children(self):
        return [one for one in psutil.Process(self.pid).children() if not is_gone(one)]

    def signal_all(self, number):
        for process in [self, *self.children()]:
            process.send_signal(number)

    def kill_all(self):
        descendants = []
        if self.poll() is None:
            with suppress(psutil.NoSuchProcess):
                descendants = psutil.Process(self.pid).children(recursive=True)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.wait()


@contextmanager
def spawning(folder, database_url):
    """`spawn`, for fixtures that outlast a test."""
    children = []

    def spawn(program, *arguments, env=None, cwd=ROOT, stdin=subprocess.DEVNULL):
        environment = {
            **os.environ,
            "DATABASE_URL": database_url,
            "DECK_DATA_DIR": folder / "data",
            "DECK_SECRET_KEY": settings.SECRET_KEY,
            "DJANGO_SETTINGS_MODULE": "deck.settings",
            "PYTHONUNBUFFERED": "1",
            **(env or {}),
        }
        child = Child(
            [str(word) for word in (*PROGRAMS.get(program, [program]), *arguments)],
            folder / f"{len(children)}.log",
            env={name: str(value) for name, value in environment.items() if value is not None},
            cwd=cwd,
            stdin=stdin,
        )
        children.append(child)
        return child

    try:
        yield spawn
    finally:
        for child in children:
            child.kill_all()
            print(f"--- {' '.join(child.args)}\n{child.output()[-20_000:]}")  # Shown on failure.


@pytest.fixture
def spawn(database_url, tmp_path_factory, _clean_database):
    with spawning(tmp_path_factory.mktemp("children"), database_url) as spawn:
        yield spawn


class Server:
    def __init__(self, spawn, env):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"DECK_WEB_PROCESSES": "1", **env}
        self._spawn = spawn

    def start(self):
        bind = f"127.0.0.1:{self.port}"
        self.process = self._spawn("deck", "serve", "--bind", bind, env=self.env)
        wait_until(self._answers, timeout=120)
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def _answers(self):
        assert self.process.poll() is None, self.process.output()
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/api/health", timeout=30, trust_env=False)
        return None


@pytest.fixture
def server(spawn):
    return lambda env=None, **variables: Server(spawn, {**(env or {}), **variables}).start()
