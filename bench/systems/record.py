"""The handlers' own record of which job started when. Every system's handler calls `ran`."""

import os
import threading
import time
from array import array
from collections import deque
from pathlib import Path


class Record:
    """Numbers and times, written out in the background to the folder that a variable names."""

    def __init__(self, variable: str) -> None:
        self.variable = variable
        self.pending: deque[tuple[int, float]] = deque()
        self.first = threading.Lock()

    def add(self, number: int) -> None:
        self.pending.append((number, time.time()))
        # Started by the first job, because some workers fork after importing.
        if self.first.acquire(blocking=False):
            threading.Thread(target=self._write, daemon=True).start()

    def _write(self) -> None:
        path = Path(os.environ[self.variable]) / str(os.getpid())
        with path.open("ab", buffering=0) as file:
            while True:
                time.sleep(0.2)
                values = array("d")
                for _ in range(len(self.pending)):
                    values.extend(self.pending.popleft())
                file.write(values.tobytes())


ran = Record("BENCH_RECORDS").add
ended = Record("BENCH_ENDS").add  # Only where a scenario needs to know which jobs overlapped.


def count(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir()) // 16


def read(folder: Path) -> list[tuple[int, float]]:
    found: list[tuple[int, float]] = []
    for path in folder.iterdir():
        data = path.read_bytes()
        values = array("d", data[: len(data) // 16 * 16])
        found += zip(map(int, values[::2]), values[1::2], strict=True)
    return found
