"""What a job's arguments decide: its group."""

import json
from typing import Any

from queues import names
from queues.dispatch.enqueue import Kind
from queues.tasks import arguments
from queues.tasks.declared import AnyTask


def are_declared(task: AnyTask) -> bool:
    return getattr(task, "group", None) is not None


def add(kind: Kind, task: Any, payload: str) -> Kind:
    """A copy of `kind` for this one job. The task's functions see the arguments as it will."""
    kind, call = kind.copy(), json.loads(payload)
    if (group := _group(task, call)) is not None:
        kind["group"] = group
        if task.group_limit is not None:
            kind["group_limit"] = task.group_limit
    return kind


def _group(task: Any, call: dict[str, Any]) -> str | None:
    group = _ask(task.group, task, call) if callable(task.group) else task.group
    if group is None:
        return None
    if isinstance(group, bool) or not isinstance(group, str | int):
        raise TypeError(f"group must return text, an int or None, not {type(group).__name__}.")
    return names.group(str(group))


def _ask(function: arguments.Function, task: AnyTask, call: dict[str, Any]) -> Any:
    return arguments.reader(function, task.func, task.takes_context)(call["args"], call["kwargs"])
