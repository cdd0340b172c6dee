"""What a job does, on either kind of worker. It writes down each run, apart from the database."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from chaos import plan


class Order(TypedDict):
    number: int
    seconds: float
    failures: int  # So many of its first attempts fail.
    group: NotRequired[str]


class PlannedFailure(Exception):
    pass


def stamp(number: int, attempt: int) -> str:
    """A run's result or error message, by which the checker knows whose word Deck took."""
    return f"job {number}, attempt {attempt}"


@contextmanager
def recorded(order: Order, attempt: int) -> Iterator[str]:
    """Wraps a job's work. Yields its result, and afterwards raises its planned failure."""
    number = order["number"]
    note(number, attempt, "started")
    yield stamp(number, attempt)
    fails = attempt <= order["failures"]
    note(number, attempt, "failed" if fails else "succeeded")
    if fails:
        raise PlannedFailure(stamp(number, attempt))


def note(number: int, attempt: int, event: str) -> None:
    write("runs", number, attempt, event, time.time())


def write(journal: str, *fields: object) -> None:
    # One appending write, which neither another thread nor `kill -9` can split.
    with (plan.folder() / f"{journal}-{os.getpid()}.jsonl").open("ab", buffering=0) as file:
        file.write(json.dumps([*fields, os.getpid()]).encode() + b"\n")


def read(folder: Path, journal: str) -> Iterator[list[Any]]:
    """Each line's fields, and last the id of the process that wrote it."""
    for file in folder.glob(f"{journal}-*.jsonl"):
        yield from map(json.loads, file.read_text().split("\n")[:-1])
