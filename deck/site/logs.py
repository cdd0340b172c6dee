"""Log formats. Both print a record's `fields`, and no text in a record can start a new one."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

from queues.logs import pairs, printable


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        head = f"{_time(record)} {record.levelname} {record.name} {_event(record)}"
        lines = [head + pairs(_fields(record))]
        if exception := _exception(self, record):
            # Indented, because an exception's message is often a user's text.
            lines += [f"    {line}" for line in exception.split("\n")]
        return "\n".join(map(printable, lines))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname,
            "logger": record.name,
            "event": _event(record),
        }
        if exception := _exception(self, record):
            entry["exception"] = exception
        fields = {name: value for name, value in _fields(record).items() if name not in entry}
        return json.dumps(entry | fields, default=str)


FORMATTERS = {"text": TextFormatter, "json": JsonFormatter}


def logging_config(log_format: str, level: str) -> dict[str, Any]:
    quiet = {"level": "DEBUG" if level == "DEBUG" else "WARNING"}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"deck": {"()": FORMATTERS[log_format]}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "deck"}},
        "root": {"handlers": ["stderr"], "level": level},
        "loggers": {
            "django": {"handlers": [], "level": level},
            # A line for every task, and for every 4xx answer, would bury the rest.
            "django.tasks": quiet,
            "django_tasks": quiet,
            "django.request": {"level": "DEBUG" if level == "DEBUG" else "ERROR"},
            "authlib": {"level": "WARNING"},  # Below that it logs the PKCE verifier.
            "axes": quiet,
            "httpx": quiet,
            "gunicorn.error": quiet,
        },
    }


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return getattr(record, "fields", {})


def _event(record: logging.LogRecord) -> str:
    # A project's own records may have an attribute `event` with another meaning.
    ours = record.name.startswith(("deck.", "queues.")) and hasattr(record, "event")
    return record.__dict__["event"] if ours else record.getMessage()


def _exception(formatter: logging.Formatter, record: logging.LogRecord) -> str | None:
    if record.exc_info and record.exc_info[0]:
        return record.exc_text or formatter.formatException(record.exc_info)
    return None
