"""Runs the sweep on a thread of this process."""

import logging
import threading

from django.db import Error, connection

from queues.dispatch import sweep

logger = logging.getLogger(__name__)

_starting = threading.Lock()
_thread: threading.Thread | None = None
_stopping = threading.Event()


def start() -> None:
    """Safe to call again, and after a fork."""
    global _thread
    with _starting:
        if _thread is None or not _thread.is_alive():
            _stopping.clear()
            _thread = threading.Thread(target=_run, name="deck-sweep", daemon=True)
            _thread.start()


def stop() -> None:
    _stopping.set()
    if _thread is not None:
        _thread.join(timeout=5)


def _run() -> None:
    unfinished: frozenset[str] = frozenset()
    failing = False
    while not _stopping.wait(0.01 if unfinished else sweep.EVERY_SECONDS):
        try:
            unfinished = sweep.run_due(unfinished)
            failing = False
        except Error as error:
            if not failing:
                logger.warning("sweep_interrupted", extra={"fields": {"error": str(error)}})
            unfinished, failing = frozenset(), True
            connection.close()
    connection.close()
