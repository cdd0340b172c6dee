"""The tasks that this process has declared. A worker runs these and imports nothing for a job."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

from django.utils.module_loading import import_string

from queues.dispatch.enqueue import LONGEST_TIMEOUT, Options
from queues.tasks import options, recurring
from queues.tasks.compat import InvalidTask, Task

if TYPE_CHECKING:
    AnyTask = Task[..., Any]
else:
    AnyTask = Task  # Django 6's is not generic at run time.

DEADLINES = ("schedule_to_start", "schedule_to_close", "start_to_close")

_by_path: dict[str, AnyTask] = {}


@dataclass(frozen=True, slots=True, kw_only=True)
class DeckTask(AnyTask):
    """A task with Deck's options, as in `@task(start_to_close=timedelta(minutes=5))`."""

    schedule_to_start: timedelta | None = None
    schedule_to_close: timedelta | None = None
    start_to_close: timedelta | None = None
    max_attempts: int | None = None
    backoff: timedelta | Sequence[timedelta] | None = None
    retry_on: type[BaseException] | tuple[type[BaseException], ...] | None = None
    unique: bool | Callable[..., Any] = False
    group: str | Callable[..., Any] | None = None
    group_limit: int | None = None
    schedule: str | None = None
    time_zone: str | None = None

    def __post_init__(self) -> None:
        for name in ("backoff", "retry_on"):  # A task is hashable, and a list is not.
            if isinstance(value := getattr(self, name), list):
                object.__setattr__(self, name, tuple(value))
        AnyTask.__post_init__(self)

    if "__reduce__" in vars(Task):  # From Django 6.1 a task can be pickled, but a lambda cannot.

        def __reduce__(self) -> Any:
            if not (callable(self.unique) or callable(self.group)):
                return AnyTask.__reduce__(self)
            values = {one.name: getattr(self, one.name) for one in fields(self)}
            plain = {name: value for name, value in values.items() if not callable(value)}
            return _unpickle, (self.module_path, plain)


def _unpickle(path: str, values: dict[str, Any]) -> AnyTask:
    task: AnyTask = replace(import_string(path), **values)
    return task


def check(task: AnyTask) -> None:
    """Raises `InvalidTask`, naming the option that is wrong."""
    deadlines(task)
    options.check(task)
    recurring.cron_of(task)


def deadlines(task: AnyTask) -> Options:
    found = {}
    for name in DEADLINES:
        if (timeout := getattr(task, name, None)) is not None:
            if not isinstance(timeout, timedelta) or not (
                0 < timeout.total_seconds() <= LONGEST_TIMEOUT
            ):
                raise InvalidTask(f"{name} must be a timedelta above zero, of at most 10 years.")
            found[name] = timeout.total_seconds()
    return cast(Options, found)


def declare(task: AnyTask) -> None:
    """`using` makes copies of a task; the first one seen for a function is its declaration."""
    known = _by_path.get(task.module_path)
    if known is None or known.func is not task.func:
        _by_path[task.module_path] = task


def forget_unimported() -> None:
    """A module whose import failed has declared tasks that lack the rest of its code."""
    for path in list(_by_path):
        if path.rpartition(".")[0] not in sys.modules:
            del _by_path[path]


def find(path: str) -> AnyTask | None:
    if path in _by_path:
        return _by_path[path]
    # Declared for another backend, and sent here with `using(backend=...)`.
    module, _, name = path.rpartition(".")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return found if isinstance(found, Task) and found.module_path == path else None


def count() -> int:
    return len(_by_path)


def all_tasks() -> list[AnyTask]:
    return list(_by_path.values())
