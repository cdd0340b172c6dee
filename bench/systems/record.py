"""The handlers' own record of which job started when. Every system's handler calls `ran`."""

import os
import threading
import time
from array import array
from collections import deque
from pathlib import Path

_pending: deque[tuple[int, float]] = deque()
_writer_pid = 0


def ran(number: int) -> None:
    global _writer_pid
    _pending.append((number, time.time()))
    if not _writer_pid:  # Started by the first job, because some workers fork after importing.
        _writer_pid = os.getpid()
        threading.Thread(target=_write, daemon=True).start()


def _write() -> None:
    path = Path(os.environ["BENCH_RECORDS"]) / f"{os.getpid()}-{threading.get_ident()}"
    with path.open("ab", buffering=0) as file:
        while True:
            time.sleep(0.2)
            values = array("d")
            for _ in range(len(_pending)):
                values.extend(_pending.popleft())
            file.write(values.tobytes())


def read(folder: Path) -> list[tuple[int, float]]:
    found: list[tuple[int, float]] = []
    for path in folder.iterdir():
        data = path.read_bytes()
        values = array("d", data[: len(data) // 16 * 16])
        found += zip(map(int, values[::2]), values[1::2], strict=True)
    return found
