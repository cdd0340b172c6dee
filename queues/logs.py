"""Log records that are an event and its fields, and read well under any formatter."""

import json
import logging
import re
from collections.abc import Mapping
from functools import partialmethod

_BARE_VALUE = re.compile(r"[\w.:/@+-]+")


class Events:
    """A record's message is `event name=value ...`. It also has `event` and `fields` attributes."""

    def __init__(self, name: str) -> None:
        self.logger = logging.getLogger(name)

    def log(
        self, level: int, event: str, exc_info: BaseException | None = None, **fields: object
    ) -> None:
        if self.logger.isEnabledFor(level):
            extra = {"event": event, "fields": fields}
            self.logger.log(level, f"{event}%s", pairs(fields), exc_info=exc_info, extra=extra)

    debug = partialmethod(log, logging.DEBUG)
    info = partialmethod(log, logging.INFO)
    warning = partialmethod(log, logging.WARNING)
    error = partialmethod(log, logging.ERROR)


def pairs(fields: Mapping[str, object]) -> str:
    """Each as ` name=value`, on one line."""
    return printable("".join(f" {name}={_quoted(value)}" for name, value in fields.items()))


def printable(line: str) -> str:
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def _quoted(value: object) -> str:
    if isinstance(value, str) and _BARE_VALUE.fullmatch(value):
        return value
    return json.dumps(value, default=str, ensure_ascii=False)
