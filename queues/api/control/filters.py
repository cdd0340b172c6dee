"""Takes a list's filter as its page declares it, so that a new field needs no change here."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any

from django import forms
from pydantic import ConfigDict, Field, create_model

from queues.access import Permission
from queues.api import auth, refusals
from queues.api.requests import Request
from queues.filters.jobs import FilterForm
from queues.models import State
from queues.repairs.matching import Filter

PAGE_SIZE = (Annotated[int, Field(ge=1, le=500)], 50)


def schema(name: str, form: type[forms.Form], **others: Any) -> Any:
    """The form's fields as optional text, for the form itself to read."""
    declared: dict[str, Any] = {
        key: (str | None, Field(None, description=field.widget.attrs.get("placeholder")))
        for key, field in form.base_fields.items()
    }
    return create_model(name, __config__=ConfigDict(extra="allow"), **declared | others)


def in_query(request: Request, model: Any) -> dict[str, str]:
    given = {name: request.GET[name] for name in request.GET if name != "namespace"}
    if repeated := [name for name in given if len(request.GET.getlist(name)) > 1]:
        raise refusals.invalid({name: [f"Give {name} only once."] for name in repeated})
    return checked(given, model.model_fields)


def checked(given: Mapping[str, Any], known: Collection[str]) -> dict[str, str]:
    """Ignoring a misspelt name, or a script's unset variable, would match more jobs."""
    faults = {}
    for name, value in given.items():
        if name not in known:
            faults[name] = [f"There is no filter {name[:50]!r}. There are {', '.join(known)}."]
        elif value is None or not value.strip():
            faults[name] = [f"The {name} filter is blank. To match all, leave it out."]
    if faults:
        raise refusals.invalid(dict(list(faults.items())[: refusals.MOST_ERRORS]))
    return dict(given)


def require_valid(form: forms.Form) -> None:
    if form.errors:
        raise refusals.invalid(
            {name: [f"{name}: {one}" for one in said] for name, said in form.errors.items()}
        )


def jobs_wanted(request: Request, given: Mapping[str, str], state: State) -> Filter:
    form = FilterForm(request.auth.namespace, given, state)
    require_valid(form)
    assert form.wanted
    if form.wanted.argument:
        auth.require(request, Permission.INSPECT)
    return form.wanted
