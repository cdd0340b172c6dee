"""A child process from its start: it ties itself to its supervisor, loads the tasks and serves."""

import faulthandler
import fcntl
import io
import os
import signal
import socket
import sys
import threading
from typing import NamedTuple

from django.db import connection

from queues.conf import CHILD_VARIABLE
from queues.db import schema
from queues.errors import Invalid, SchemaOutdated
from queues.tasks import discovery
from queues.tasks.worker import logs
from queues.tasks.worker.options import Options
from queues.tasks.worker.shared import Phase, Shared

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Inherited(NamedTuple):
    """What the supervisor puts in `CHILD_VARIABLE`."""

    shared: int  # A descriptor of the memory that they share.
    pipe: int  # Of a pipe that closes when the supervisor ends, however it does.
    token: int  # It tells apart two processes that had one pid.


def name_of(pid: int, token: int) -> str:
    return f"{socket.gethostname()[:200]}:{pid}:{token:06x}"


def database() -> list[str]:
    return [str(connection.settings_dict[part]) for part in ("HOST", "PORT", "NAME")]


def inherited() -> Inherited | None:
    """None in a supervisor. The variable is removed, so that tasks' own processes lack it."""
    words = os.environ.pop(CHILD_VARIABLE, None)
    return Inherited(*map(int, words.split())) if words else None


def serve(given: Inherited) -> None:
    # Imported here, so that a supervisor does without the event loop and the webhook's client.
    from queues.tasks.worker.worker import Worker

    for descriptor in (given.shared, given.pipe):
        os.set_inheritable(descriptor, False)
    _end_with_supervisor(given.pipe)
    faulthandler.enable()  # After a segfault, the log shows where each thread was.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A kill would lose what healthy jobs printed.
        sys.stdout.reconfigure(line_buffering=True)
    logs.shorten_tracebacks()
    shared = Shared(given.shared)
    options = shared.options()
    try:
        worker = Worker(name_of(os.getpid(), given.token), _load(options), options, shared)
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: worker.stop())
        if shared.asked_to_stop:  # An earlier handler's SystemExit can be lost, as in a finaliser.
            worker.stop()
        os.register_at_fork(after_in_child=_restore_signals)
        worker.run()
    except SchemaOutdated:
        shared.phase = Phase.SCHEMA_CHANGED
        raise


def _load(options: Options) -> list[discovery.Served]:
    if database() != options.database:
        raise Invalid(
            "DATABASES",
            "A worker's child processes load the settings afresh, and found another database. "
            "In a test, use queues.tasks.testing.run_jobs().",
        )
    discovery.import_tasks(options.modules)
    served = discovery.served(options.namespaces, options.queues)
    schema.require_current()
    return served


def _end_with_supervisor(pipe: int) -> None:
    """Kill this process and its subprocesses when the pipe closes."""

    def wait() -> None:
        os.read(pipe, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait, name="deck-supervisor", daemon=True).start()
    if sys.platform == "linux":  # There the kernel does it, even while a task keeps the GIL.
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _restore_signals() -> None:
    """A process that a task forks, as `multiprocessing` does, must end when it is told to."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if callable(signal.getsignal(signal.SIGHUP)):  # `deck` handles it, unless under nohup.
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
