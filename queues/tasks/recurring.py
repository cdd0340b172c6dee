"""Checks a task's `schedule` and `time_zone`, and says which one is wrong."""

from collections.abc import Callable
from functools import lru_cache
from inspect import Parameter
from typing import Any

from django.conf import settings

from queues.errors import Invalid
from queues.schedules import parsing
from queues.schedules.cron import Cron
from queues.tasks import arguments
from queues.tasks.compat import InvalidTask

OPTIONS = {"cron": "schedule", "time_zone": "time_zone"}


def cron_of(task: Any) -> Cron | None:
    """None for a task that does not recur."""
    schedule, zone = getattr(task, "schedule", None), getattr(task, "time_zone", None)
    if schedule is None:
        if zone is not None:
            raise InvalidTask("time_zone needs a schedule.")
        return None
    if not isinstance(schedule, str):
        raise InvalidTask('schedule must be a cron expression as text, such as "0 3 * * *".')
    if not isinstance(zone, str | None):
        raise InvalidTask('time_zone must be a name as text, such as "Europe/Berlin".')
    zone = settings.TIME_ZONE or "" if zone is None else zone
    return _checked(task.func, task.takes_context, schedule, zone)


@lru_cache(maxsize=1000)  # Every enqueue checks its task again.
def _checked(function: Callable[..., Any], takes_context: bool, schedule: str, zone: str) -> Cron:
    try:
        cron = parsing.parse_cron(schedule, zone)
    except Invalid as error:
        given = schedule if error.field == "cron" else zone
        raise InvalidTask(f"{OPTIONS[error.field]} cannot be {given[:80]!r}. {error}") from None
    required = [
        one.name
        for one in arguments.parameters(function, takes_context).parameters.values()
        if one.default is Parameter.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
    if required:
        raise InvalidTask(
            f"schedule calls a task with no arguments, but {function.__name__} requires "
            f"{', '.join(required)}. Give defaults, or schedule a task that enqueues this one."
        )
    return cron
