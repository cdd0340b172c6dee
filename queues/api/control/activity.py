"""The audit log, as the Activity page shows it."""

from typing import Any

from ninja import Query, Router

from queues.access import Permission
from queues.api import auth, fields
from queues.api.control import filters, unknown_names
from queues.api.requests import Request
from queues.filters.activity import Filters
from queues.reports import activity

router = Router(tags=["Activity"])

ActivityQuery: Any = filters.schema("ActivityQuery", Filters, page_size=filters.PAGE_SIZE)


@router.get("/activity", auth=auth.Token(Permission.INSPECT))
def list_activity(request: Request, query: Query[ActivityQuery]) -> dict[str, Any]:
    """Who changed what, newest first. Pass `older_than` back for the next page."""
    form = Filters(given := filters.in_query(request, ActivityQuery))
    filters.require_valid(form)
    target = request.auth.target(given.get("queue"))
    wanted = {name: value for name, value in form.cleaned_data.items() if name != "queue"}
    found = activity.activity(request.auth.principal, target, size=query.page_size, **wanted)
    return {
        "namespace": target.namespace,
        "unknown_name": unknown_names.about(request, target),
        "events": [_shown(event) | _states(event) for event in found.events],
        "older_than": found.older_than,
    }


@router.get("/activity/recent", auth=auth.VIEWER)
def list_recent_changes(request: Request, queue: fields.QueueName) -> dict[str, Any]:
    """The latest changes to one queue, as on its page. A viewer gets those to its controls."""
    found = activity.recent_changes(request.auth.principal, request.auth.target(queue))
    return {"namespace": request.auth.namespace, "events": list(map(_shown, found))}


def _shown(event: activity.Event) -> dict[str, Any]:
    entry = event.entry
    return {
        "id": entry.id,
        "at": entry.at,
        "action": entry.action,
        "sentence": str(event.sentence),
        "by": {"type": entry.actor_type, "id": entry.actor_id, "label": entry.actor},
        "entrance": entry.entrance,
        "task_queue": entry.queue,
        "task": entry.task,
        "group": entry.group,
        "subject": entry.subject or None,
        "reason": entry.reason or None,
    }


def _states(event: activity.Event) -> dict[str, Any]:
    return {"before": event.entry.before, "after": event.entry.after}
