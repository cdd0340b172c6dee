"""Log formats. Both print a record's `fields`, and no text in a record can start a new one."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

_BARE_VALUE = re.compile(r"[\w.:/@+-]+")


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        words = [_time(record), record.levelname, record.name, record.getMessage()]
        words += [f"{name}={_quoted(value)}" for name, value in _fields(record).items()]
        lines = [" ".join(words)]
        if record.exc_info and record.exc_info[0]:
            # Indented, because an exception's message is often a user's text.
            lines += [f"    {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(map(_printable, lines))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname,
            "logger": record.name,
            "event": record.getMessage(),
        }
        if record.exc_info and record.exc_info[0]:
            entry["exception"] = self.formatException(record.exc_info)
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
            "axes": quiet,
            "httpx": quiet,
            "gunicorn.error": quiet,
        },
    }


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return getattr(record, "fields", {})


def _quoted(value: object) -> str:
    if isinstance(value, str) and _BARE_VALUE.fullmatch(value):
        return value
    return json.dumps(value, default=str, ensure_ascii=False)


def _printable(line: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
