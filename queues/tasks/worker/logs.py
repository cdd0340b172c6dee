"""What a worker prints."""

import logging

from queues.logs import Events
from queues.tasks.stopping import current_run

log = Events("queues.worker")

FRAMEWORK_LOGGERS = ("django.tasks", "django_tasks")
LONGEST_MESSAGE = 300


def log_failure(job: int, task: str, error: str, message: str) -> None:
    log.warning(
        "attempt_failed", job=job, task=task, error=error, message=message[:LONGEST_MESSAGE]
    )


def print_unless_configured() -> None:
    """Where Deck's records would reach no handler, send them to stderr."""
    if log.logger.hasHandlers():
        return
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("queues").addHandler(handler)
    if log.logger.level == logging.NOTSET:
        log.logger.setLevel(logging.INFO)


def shorten_tracebacks() -> None:
    for name in FRAMEWORK_LOGGERS:
        logging.getLogger(name).addFilter(_use_stored_traceback)


def _use_stored_traceback(record: logging.LogRecord) -> bool:
    """The framework logs a failed task's exception whole, and `NoneType: None` if it has none."""
    if record.exc_info and not record.exc_info[0]:
        record.exc_info = None
    elif record.exc_info and (report := getattr(current_run.get(None), "report", None)):
        record.exc_text = report.get("error", {}).get("traceback", "").rstrip() or None
    return True
