"""`@task`, with Deck's options on every version of Django and under every backend.

Django 6.0's own decorator takes no further keywords, and other backends' tasks refuse them.
"""

from collections.abc import Callable
from dataclasses import fields
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from queues.tasks import compat, declared
from queues.tasks.declared import AnyTask, DeckTask

OUR_OPTIONS = {one.name for one in fields(DeckTask)} - {one.name for one in fields(compat.Task)}
DEFAULTS: dict[str, Any] = {
    "backend": compat.DEFAULT_TASK_BACKEND_ALIAS,
    "priority": 0,
    "queue_name": compat.DEFAULT_TASK_QUEUE_NAME,
}


def _build(function: Callable[..., Any], options: dict[str, Any]) -> AnyTask:
    options = DEFAULTS | options
    task_class: Any = compat.task_backends[options["backend"]].task_class
    dropped = {}
    if task_class is compat.Task:
        task_class = DeckTask  # The options stay, for `using(backend=...)` and `override_settings`.
    elif not issubclass(task_class, DeckTask):
        unknown = OUR_OPTIONS - {one.name for one in fields(task_class)}
        dropped = {name: options.pop(name) for name in unknown & options.keys()}
    built: AnyTask = task_class(func=function, run_after=None, **options)
    # So that tests under another backend find a bad option too.
    if isinstance(built, DeckTask):
        declared.check(built)
    else:
        shared = {one.name: getattr(built, one.name) for one in fields(compat.Task)}
        declared.check(cast(AnyTask, SimpleNamespace(**shared, **dropped)))
    return built


if TYPE_CHECKING:
    from django_tasks import task
else:

    def task(function=None, **options):
        if function is None:
            return lambda function: _build(function, options)
        return _build(function, options)


__all__ = ["task"]
