"""What a job's arguments decide: its group, and which jobs are equal to it."""

import hashlib
import json
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from queues import names
from queues.dispatch.enqueue import Kind
from queues.tasks import arguments
from queues.tasks.declared import AnyTask

_canonical = DjangoJSONEncoder(sort_keys=True).encode
_decode = json.JSONDecoder().raw_decode


def are_declared(task: AnyTask) -> bool:
    return getattr(task, "group", None) is not None or bool(getattr(task, "unique", False))


def add(namespace: str, kind: Kind, task: Any, payload: str) -> Kind:
    """A copy of `kind` for this one job. The task's functions see the arguments as it will."""
    kind, call = kind.copy(), _decode(payload)[0]
    if (group := _group(task, call)) is not None:
        kind["group"] = group
        if task.group_limit is not None:
            kind["group_limit"] = task.group_limit
    if task.unique and (key := _unique_key(task, call)) is not None:
        try:
            whole = _canonical([namespace, kind["queue"], kind["task"], key])
        except TypeError as error:
            raise TypeError(f"unique must return what JSON can hold, or None: {error}.") from None
        kind["unique_key"] = hashlib.blake2b(whole.encode(), digest_size=16).hexdigest()
    return kind


def _unique_key(task: Any, call: dict[str, Any]) -> Any:
    if callable(task.unique):
        return _ask(task.unique, task, call)
    try:
        given = arguments.given(task.func, task.takes_context, call["args"], call["kwargs"])
    except TypeError:  # A decorator may change what the task takes.
        return [call]
    # Leaving out the defaults makes `f(1)` equal `f(1, full=False)`, even if one is not JSON.
    return {
        name: value
        for name, value, default in given
        if type(default) is not type(value) or default != value
    }


def _group(task: Any, call: dict[str, Any]) -> str | None:
    group = _ask(task.group, task, call) if callable(task.group) else task.group
    if group is None:
        return None
    if isinstance(group, bool) or not isinstance(group, str | int):
        raise TypeError(f"group must return text, an int or None, not {type(group).__name__}.")
    return names.group(str(group))


def _ask(function: arguments.Function, task: AnyTask, call: dict[str, Any]) -> Any:
    return arguments.reader(function, task.func, task.takes_context)(call["args"], call["kwargs"])
