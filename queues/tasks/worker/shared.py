"""Memory that a child shares with its supervisor, who can read it after a freeze or a crash.

It starts with a few numbers, each with one writer. Then comes a record of the jobs whose code has
begun, and last the child's options. Writing a number costs a job no system call.
"""

import mmap
import os
import pickle
import sys
import tempfile
import time
from enum import IntEnum
from typing import NamedTuple, Self

from queues.tasks.worker.options import Options

WORD = 8
HEAD_WORDS = 16


class Phase(IntEnum):
    STARTING = 0
    SERVING = 1
    LEAVING = 2  # It claims no more, and is to be replaced.
    LEFT = 3  # All its jobs are reported. So they are in the next two.
    FOUND_NOTHING = 4
    SCHEMA_CHANGED = 5
    KILLED_ITSELF = 6  # Only jobs that ignore a stop were left.


class Begun(NamedTuple):
    job: int
    attempt: int


class _Number:
    def __init__(self, index: int) -> None:
        self.index = index

    def __get__(self, shared: "Shared", owner: type) -> int:
        return shared.words[self.index]

    def __set__(self, shared: "Shared", value: int) -> None:
        shared.words[self.index] = value


def clock() -> int:
    """Milliseconds, on a clock that all processes of a machine share."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 1_000_000


class Shared:
    options_at = _Number(0)
    # The child writes these.
    phase = _Number(1)
    python_ran_at = _Number(2)
    loop_ran_at = _Number(3)
    busy = _Number(4)  # Slots that hold a job which does not ignore a stop.
    claiming = _Number(5)  # A claim has been sent and not answered.
    sees_alone_jobs = _Number(6)
    # The supervisor writes these.
    slots_elsewhere = _Number(7)  # Busy in the children that this one replaced.
    may_retire = _Number(8)
    time_is_up = _Number(9)
    others_at_work = _Number(10)  # So more jobs may become due.
    asked_to_stop = _Number(11)

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.memory = mmap.mmap(descriptor, 0)
        self.words = memoryview(self.memory).cast("q")
        # Two words for each job: its id, and its attempt, which is negated once its code has ended.
        self.entries = range(HEAD_WORDS, self.options_at // WORD, 2)

    @classmethod
    def create(cls, options: Options) -> Self:
        # Each slot has one job that runs, and at most one more whose report is on its way.
        options_at = (HEAD_WORDS + 2 * 2 * options.concurrency) * WORD
        content = options_at.to_bytes(WORD, sys.byteorder).ljust(options_at, b"\0")
        content += pickle.dumps(options)
        with open(descriptor := _nameless_file(), "wb", closefd=False) as file:
            file.write(content + bytes(-len(content) % WORD))
        shared = cls(descriptor)
        shared.python_ran_at = shared.loop_ran_at = clock()
        return shared

    def options(self) -> Options:
        options: Options = pickle.loads(self.memory[self.options_at :])
        return options

    def running(self) -> set[Begun]:
        return {Begun(job, attempt) for job, attempt in self._record() if attempt > 0}

    def ended(self) -> set[Begun]:
        """Their reports may or may not have reached the database."""
        return {Begun(job, -attempt) for job, attempt in self._record() if attempt < 0}

    def close(self) -> None:
        self.words.release()
        self.memory.close()
        os.close(self.descriptor)

    def _record(self) -> list[tuple[int, int]]:
        return [(self.words[entry], self.words[entry + 1]) for entry in self.entries]


def _nameless_file() -> int:
    # A container may have no folder to write in. macOS and conda's Python lack the call.
    if hasattr(os, "memfd_create"):
        return os.memfd_create("deck-worker")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
