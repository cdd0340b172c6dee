"""One child process, as its supervisor sees it."""

import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple

from queues.conf import CHILD_VARIABLE
from queues.tasks.worker import child
from queues.tasks.worker.options import Options
from queues.tasks.worker.shared import Phase, Shared, clock

# A child that has reported everything may still wait for a thread that a task left behind.
EXIT_WITHIN_SECONDS = 30


class Program(NamedTuple):
    argv: list[str]
    environment: dict[str, str]


def program(*, from_command_line: bool) -> Program:
    """A child starts as its supervisor did, so that whatever `manage.py` sets up applies to it."""
    if from_command_line:
        return Program([sys.executable, *sys.orig_argv[1:]], dict(os.environ))
    # Some script has called the command, and must not be run a second time.
    return Program(
        [sys.executable, "-m", "django", "deck_worker", "--skip-checks"],
        {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )


class Child:
    def __init__(self, program: Program, options: Options) -> None:
        with ExitStack() as on_error, ExitStack() as always:
            self.shared = Shared.create(options)
            on_error.callback(self.shared.close)
            theirs, self.pipe = os.pipe()
            on_error.callback(os.close, self.pipe)
            always.callback(os.close, theirs)
            given = child.Inherited(self.shared.descriptor, theirs, secrets.randbits(24))
            self.process = subprocess.Popen(
                program.argv,
                env={**program.environment, CHILD_VARIABLE: " ".join(map(str, given))},
                pass_fds=[given.shared, given.pipe],
                start_new_session=True,  # Its own process group, so a kill reaches subprocesses.
            )
            on_error.pop_all()
        self.name = child.name_of(self.process.pid, given.token)
        self.started_at = time.monotonic()
        self.asked_to_stop = False
        self.left_at: float | None = None
        # While it is frozen: one of its jobs that should stop, and since when that is known.
        self.frozen_on: tuple[int, float] | None = None
        self.killed_frozen = False

    @property
    def phase(self) -> Phase:
        return Phase(self.shared.phase)

    @property
    def is_leaving(self) -> bool:
        return self.asked_to_stop or self.phase > Phase.SERVING

    @property
    def reported_all(self) -> bool:
        return self.phase in (Phase.LEFT, Phase.FOUND_NOTHING, Phase.SCHEMA_CHANGED)

    def frozen_for(self) -> float:
        return (clock() - self.shared.python_ran_at) / 1000

    def stalled_for(self) -> float:
        """Since Python, and the event loop too, last ran."""
        return (clock() - self.shared.loop_ran_at) / 1000

    def stop(self) -> None:
        if not self.asked_to_stop:
            self.asked_to_stop = self.shared.asked_to_stop = True
            self.process.terminate()

    def kill(self) -> None:
        """With every process in its group, which may outlive it."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def has_ended(self) -> bool:
        if self.reported_all:
            self.left_at = self.left_at or time.monotonic()
            if time.monotonic() - self.left_at > EXIT_WITHIN_SECONDS:
                self.kill()
        return self.process.poll() is not None

    def close(self) -> None:
        os.close(self.pipe)
        self.shared.close()
