"""The demo's workers and load, each in a process that ends when the demo does."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_WORKERS = (
    ("emails", "payments", "webhooks", "search-index", "crm"),
    ("emails", "reports", "thumbnails", "webhooks"),
    ("reports", "thumbnails", "payments", "crm"),
)


@contextmanager
def running(environment: dict[str, str]) -> Iterator[None]:
    commands = [["load"]] + [
        ["deck_worker", "--concurrency=6", "--build=1.4.2", *(f"--queue={name}" for name in queues)]
        for queues in _WORKERS
    ]
    owner = os.getpid()
    children = [
        subprocess.Popen(
            [sys.executable, "-P", "-m", "deck.demo", *command],
            env={**environment, "DECK_LOG_LEVEL": "ERROR"},
            stdin=subprocess.PIPE,  # Closes however the demo ends, `kill -9` included.
            start_new_session=True,
        )
        for command in commands
    ]
    try:
        yield
    finally:
        if os.getpid() == owner:  # A forked web process leaves through this block too.
            for child in children:
                if child.stdin:
                    child.stdin.close()
            for child in children:
                try:
                    child.wait(timeout=20)
                except subprocess.TimeoutExpired:
                    child.kill()
