"""Checks a task's options for retries, uniqueness and groups, and says which one is wrong."""

from datetime import timedelta
from inspect import iscoroutinefunction
from typing import Any

from queues import names
from queues.dispatch.enqueue import LARGEST_GROUP_LIMIT, LONGEST_TIMEOUT, Options
from queues.errors import Invalid
from queues.limits import MOST_ATTEMPTS
from queues.tasks import arguments
from queues.tasks.compat import InvalidTask


def retries(task: Any) -> Options:
    """What the task's jobs carry. `retry_on` stays behind: the worker has its own copy."""
    found: Options = {}
    if (most := getattr(task, "max_attempts", None)) is not None:
        found["max_attempts"] = _whole("max_attempts", most, MOST_ATTEMPTS)
    if isinstance(backoff := getattr(task, "backoff", None), list | tuple):
        if not 1 <= len(backoff) <= MOST_ATTEMPTS:
            raise InvalidTask(f"backoff must list from 1 to {MOST_ATTEMPTS:,} waits.")
        found["backoff"] = list(map(_wait, backoff))
    elif backoff is not None:
        found["backoff"] = _wait(backoff)
    return found


def is_retried(task: Any, cause: BaseException) -> bool:
    return (retry_on := getattr(task, "retry_on", None)) is None or isinstance(cause, retry_on)


def check(task: Any) -> None:
    retries(task)
    if (retry_on := getattr(task, "retry_on", None)) is not None:
        for kind in retry_on if isinstance(retry_on, list | tuple) else [retry_on]:
            if not (isinstance(kind, type) and issubclass(kind, BaseException)):
                raise InvalidTask(f"retry_on takes exception classes, and {kind!r} is not one.")

    if callable(unique := getattr(task, "unique", None)):
        _check_function("unique", unique, task)
    elif unique is not None and not isinstance(unique, bool):
        raise InvalidTask("unique must be True, False or a function of the task's arguments.")

    if callable(group := getattr(task, "group", None)):
        _check_function("group", group, task)
    elif isinstance(group, str):
        try:
            names.group(group)
        except Invalid as error:
            raise InvalidTask(str(error)) from None
    elif group is not None:
        raise InvalidTask("group must be text, or a function of the task's arguments.")

    if (limit := getattr(task, "group_limit", None)) is not None:
        _whole("group_limit", limit, LARGEST_GROUP_LIMIT)
        if group is None:
            raise InvalidTask("group_limit needs a group.")


def _whole(option: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 1 <= value <= most:
        raise InvalidTask(f"{option} must be a whole number from 1 to {most:,}.")
    return value


def _wait(wait: Any) -> float:
    if not isinstance(wait, timedelta) or not 0 <= wait.total_seconds() <= LONGEST_TIMEOUT:
        raise InvalidTask("backoff must be a timedelta from zero to 10 years, or a list of them.")
    return wait.total_seconds()


def _check_function(option: str, function: arguments.Function, task: Any) -> None:
    if iscoroutinefunction(function):
        raise InvalidTask(f"{option} must not be an async function.")
    takes_context = bool(getattr(task, "takes_context", False))
    try:
        arguments.reader(function, task.func, takes_context)
    except TypeError as error:
        offered = ", ".join(arguments.parameters(task.func, takes_context).parameters)
        raise InvalidTask(
            f"{option} must take the task's arguments ({offered}), or some by name: {error}."
        ) from None
