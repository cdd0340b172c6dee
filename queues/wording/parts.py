"""A sentence is a list of strings. Joined, it is plain text.

A page escapes each part, and marks up those of the kinds below: see `queues.web.formats`.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol, Self

from django.utils import timezone
from django.utils.text import Truncator

from queues import durations, names
from queues.wording.figures import Figure

MOST_NAMED = 3
LONGEST_SHORT_NAME = 40


class Name(str):
    """A name that someone chose, which must be read exactly."""


class QueueName(Name):
    """A page may link it to the queue, task or group."""


class Stress(str):
    """Words that the reader must not miss."""

    tone = ""


class Held(Stress):
    tone = "held"


class Danger(Stress):
    tone = "danger"


class Time(str):
    """Words for a moment, such as `3m ago`."""

    moment: datetime

    def __new__(cls, text: str, moment: datetime) -> Self:
        part = super().__new__(cls, text)
        part.moment = moment
        return part


class Countdown(Time):
    """The time left, which a page keeps ticking."""


def ago(moment: datetime, now: datetime) -> Time:
    """`3m ago` or `in 2h 5m`."""
    seconds = now.timestamp() - moment.timestamp()
    size = abs(seconds)
    span = durations.exact(size, most_units=1 if size < durations.HOUR else 2)
    return Time("just now" if size < 1 else f"{span} ago" if seconds > 0 else f"in {span}", moment)


def countdown(deadline: datetime, now: datetime) -> Countdown:
    return Countdown(durations.rough(deadline.timestamp() - now.timestamp() + 0.999), deadline)


def exact_time(moment: datetime) -> str:
    return moment.astimezone(timezone.get_current_timezone()).strftime("%Y-%m-%d %H:%M:%S %Z")


def counted(value: Figure | int, noun: str) -> str:
    """`1 job`, `1,200 jobs`, `at least 3 jobs`, `an unknown number of jobs`."""
    if isinstance(value, Figure):
        if value.wholly_unknown:
            return f"an unknown number of {noun}s"
        return ("" if value.known else "at least ") + counted(value.at_least, noun)
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def some_of(names: Sequence[str]) -> str:
    """`a`, `a and b`, `a, b, c and 2 more`."""
    *first, last = names
    if len(names) > MOST_NAMED:
        first, last = first[:MOST_NAMED], f"{len(names) - MOST_NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last


class Targeted(Protocol):
    """A target, a hold or an audit entry."""

    @property
    def queue(self) -> str | None: ...
    @property
    def task(self) -> str | None: ...
    @property
    def group(self) -> str | None: ...


def target_name(target: Targeted | str | None) -> str:
    """`mail`, `task shop.bill`, `group customer:7` or `all queues`. A string is a queue's name."""
    if target is None or isinstance(target, str):
        return "all queues" if target is None else names.visible(target)
    if narrow := target.task or target.group:
        return f"{'task' if target.task else 'group'} {names.visible(narrow)}"
    return target_name(target.queue)


def key_in_words(key: str | None) -> list[str]:
    """To follow the mention of a pause. The default key goes without saying."""
    return [] if key in (None, names.DEFAULT_KEY) else [" with key ", Name(key)]


def _short(name: str) -> str:
    return Truncator(names.visible(name)).chars(LONGEST_SHORT_NAME)


def short_task(task: str) -> str:
    """Without its module, for a headline."""
    return _short(task.rpartition(".")[2] or task)


def short_target_name(target: Targeted) -> str:
    if target.task:
        return f"task {short_task(target.task)}"
    if target.group:
        return f"group {_short(target.group)}"
    return _short(target.queue) if target.queue else target_name(None)
