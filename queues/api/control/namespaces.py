from typing import Annotated, Any

from ninja import Router

from queues import errors, names
from queues.access import Permission
from queues.api import auth, fields
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.controls import namespaces
from queues.models import Namespace
from queues.reports.namespaces import contents
from queues.reports.queues import visible_namespaces

router = Router(tags=["Namespaces"], auth=auth.Token(Permission.MANAGE))


class NamespaceChanges(fields.Body):
    description: Annotated[str | None, fields.text(1000)] = None
    retention_days: fields.OptionalInteger = None


class NewNamespace(NamespaceChanges):
    name: Annotated[str, fields.text(128, required=True)]


@router.get("/namespaces", auth=auth.Token(Permission.VIEW, namespaced=False))
def list_namespaces(request: Request) -> dict[str, Any]:
    """Those that the token reaches."""
    return {"namespaces": list(map(_entry, visible_namespaces(request.auth.principal)))}


@router.post(
    "/namespaces",
    auth=auth.Token(Permission.MANAGE, namespaced=False),
    response={201: dict[str, Any]},
)
def create_namespace(request: Request, body: NewNamespace) -> dict[str, Any]:
    try:
        name = names.namespace(body.name)
    except errors.Invalid as error:
        raise errors.Invalid("name", str(error)) from None
    try:
        created = namespaces.create_namespace(
            request.auth.principal, name, body.description or "", body.retention_days
        )
    except errors.Conflict as error:
        raise Refusal(409, "namespace_already_exists", str(error), namespace=name) from None
    return _entry(created)


@router.get("/namespaces/{namespace}", auth=auth.VIEWER)
def describe_namespace(request: Request, namespace: str) -> dict[str, Any]:
    if (found := Namespace.objects.filter(name=request.auth.namespace).first()) is None:
        raise errors.NamespaceNotFound(request.auth.namespace)
    return _entry(found)


@router.get("/namespaces/{namespace}/contents", auth=auth.VIEWER)
def count_contents(request: Request, namespace: str) -> dict[str, Any]:
    """How many jobs, queues, holds, windows, schedules and workers it has."""
    name = request.auth.namespace
    return {"namespace": name, **contents(request.auth.principal, name)._asdict()}


@router.put("/namespaces/{namespace}")
def update_namespace(request: Request, namespace: str, body: NamespaceChanges) -> dict[str, Any]:
    """A field that is left out stays as it is."""
    description = body.description or "" if "description" in body.model_fields_set else None
    principal, name = request.auth.principal, request.auth.namespace
    return _entry(namespaces.update_namespace(principal, name, description, body.retention_days))


@router.delete("/namespaces/{namespace}")
def delete_namespace(request: Request, namespace: str) -> dict[str, Any]:
    """Removes its pauses, queues and finished jobs. 409 while it has unfinished jobs."""
    deleted = namespaces.delete_namespace(request.auth.principal, request.auth.namespace)
    return _entry(deleted) | {"status": "deleted"}


def _entry(namespace: Namespace) -> dict[str, Any]:
    return {
        "name": namespace.name,
        "description": namespace.description or None,
        "retention_days": namespace.retention_days,
        "status": "active",
        "created_at": namespace.created_at,
        "updated_at": namespace.updated_at,
    }
