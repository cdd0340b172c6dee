"""Calls a task's `unique` or `group` function with a job's arguments."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from inspect import BoundArguments, Parameter, Signature, signature
from typing import Any

Function = Callable[..., Any]
Reader = Callable[[Sequence[Any], Mapping[str, Any]], Any]
Place = int | tuple[int, ...] | dict[str, int]  # Of a parameter's value, or of those in * or **.

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
VARIABLE = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


@lru_cache(maxsize=4096)
def parameters(func: Function, takes_context: bool) -> Signature:
    """Those that `enqueue` fills."""
    return Signature(list(signature(func).parameters.values())[int(takes_context) :])


def given(
    func: Function, takes_context: bool, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[tuple[str, Any, Any]]:
    """The name, value and default of each parameter that a call fills. Raises as the call would."""
    values = [*args, *kwargs.values()]
    return [
        (name, _values_at(place, values), default)
        for name, place, default in _places(func, takes_context, len(args), tuple(kwargs))
    ]


@lru_cache(maxsize=4096)  # Binding is slow, and depends only on the shape of a call.
def _places(
    func: Function, takes_context: bool, count: int, keywords: tuple[str, ...]
) -> list[tuple[str, Place, Any]]:
    offered = parameters(func, takes_context)
    bound = offered.bind(*range(count), **{name: at for at, name in enumerate(keywords, count)})
    return [(name, at, offered.parameters[name].default) for name, at in bound.arguments.items()]


def _values_at(place: Place, values: list[Any]) -> Any:
    if isinstance(place, int):
        return values[place]
    if isinstance(place, tuple):
        return [values[at] for at in place]
    return {name: values[at] for name, at in place.items()}


@lru_cache(maxsize=4096)
def reader(function: Function, func: Function, takes_context: bool) -> Reader:
    """Raises TypeError if `function` cannot take the arguments of the task `func`.

    One whose parameters are named as the task's gets those by name, so it can leave out the rest.
    Any other gets them all. Either way, a default counts as given.
    """
    offered = parameters(func, takes_context)

    def bind(args: Sequence[Any], kwargs: Mapping[str, Any]) -> BoundArguments:
        bound = offered.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound

    def with_all(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        bound = bind(args, kwargs)
        return function(*bound.args, **bound.kwargs)

    def by_name(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        bound = bind(args, kwargs)
        given = {name: bound.arguments[name] for name in fixed} | bound.kwargs
        return function(**(given if takes_rest else {name: given[name] for name in named}))

    try:
        wanted = signature(function)
    except ValueError:  # Some built-ins, such as `str`, do not say what they take.
        return with_all
    fixed = {name: one for name, one in offered.parameters.items() if one.kind not in VARIABLE}
    kinds = {one.kind for one in wanted.parameters.values()}
    named = [name for name, one in wanted.parameters.items() if one.kind in NAMED and name in fixed]
    takes_rest = Parameter.VAR_KEYWORD in kinds
    if Parameter.VAR_POSITIONAL not in kinds:
        with suppress(TypeError):
            wanted.bind(**dict.fromkeys(named))
            return by_name
    # What a task takes through * or ** is known only when it is enqueued.
    if len(fixed) == len(offered.parameters):
        wanted.bind(
            *(name for name, one in fixed.items() if one.kind in POSITIONAL),
            **{name: None for name, one in fixed.items() if one.kind not in POSITIONAL},
        )
    return with_all
