"""Runs the sweep on a thread of this process, and the webhook on another."""

import threading

from django.db import Error, connection

from queues import conf, gate_samples, reminders
from queues.audit import webhook
from queues.controls import breaker
from queues.db.connections import use_own_connection
from queues.logs import Events
from queues.sweep import steps

log = Events(__name__)

steps.STEPS.extend([gate_samples.STEP, *breaker.STEPS])

_starting = threading.Lock()
_thread: threading.Thread | None = None
_sender: threading.Thread | None = None
_stopping = threading.Event()


def start() -> None:
    """Safe to call again, and after a fork."""
    global _thread, _sender
    with _starting:
        if _thread is None or not _thread.is_alive():
            _stopping.clear()
            _thread = threading.Thread(target=_run, name="deck-sweep", daemon=True)
            _thread.start()
        if conf.webhook_url() and (_sender is None or not _sender.is_alive()):
            _sender = threading.Thread(
                target=webhook.run,
                args=[_stopping, reminders.remind],
                name="deck-webhook",
                daemon=True,
            )
            _sender.start()


def stop() -> None:
    _stopping.set()
    for thread in filter(None, [_thread, _sender]):
        thread.join(timeout=5)


def _run() -> None:
    use_own_connection()
    unfinished: frozenset[str] = frozenset()
    failing = False
    while not _stopping.wait(0.01 if unfinished else steps.EVERY_SECONDS):
        try:
            unfinished = steps.run_due(unfinished)
            failing = False
        except Error as error:
            if not failing:
                log.warning("sweep_interrupted", error=str(error))
            unfinished, failing = frozenset(), True
            connection.close()
    connection.close()
