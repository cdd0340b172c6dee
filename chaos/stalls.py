"""Imported by Django workers. Writes down when their Python did not run, as on a busy machine."""

import threading
import time

from chaos import handler

TICK_SECONDS = 0.1
STALL_SECONDS = 0.5


def _watch() -> None:
    last = time.time()
    while True:
        time.sleep(TICK_SECONDS)
        before, last = last, time.time()
        if last - before > STALL_SECONDS:
            handler.write("stalls", before, last)


threading.Thread(target=_watch, daemon=True).start()
