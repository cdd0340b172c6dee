"""Keeps routine refusals out of the project's log, where Django warns of every 4xx answer."""

import logging
import re

from queues.api.requests import Request

# runserver's line has no request object, only the request's first line and the status.
_ROUTINE_LINE = re.compile(
    r'/api/(gates/watch \S+" 429|worker/(activity-tasks|batch)/poll \S+" (409|429)) '
)


def mark_routine(request: Request) -> None:
    """This request's refusal is one that a healthy client gets again and again."""
    request.is_routine = True


def _is_news(record: logging.LogRecord) -> bool:
    routine = getattr(getattr(record, "request", None), "is_routine", False)
    return record.levelno != logging.WARNING or not routine


logging.getLogger("django.request").addFilter(_is_news)
logging.getLogger("django.server").addFilter(
    lambda record: not _ROUTINE_LINE.search(record.getMessage())
)
