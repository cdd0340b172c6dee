"""What an answer says about a name that nobody has used."""

from typing_extensions import TypedDict

from queues.api.requests import Request
from queues.db.targets import Target
from queues.reports import names
from queues.reports.queue_state import QueueState


class UnknownName(TypedDict):
    near: list[str]  # Names in use that may have been meant.
    message: str


def about(request: Request, queue: Target | QueueState) -> UnknownName | None:
    return shown(names.unknown_name(request.auth.principal, queue))


def shown(found: names.UnknownName | None) -> UnknownName | None:
    return {"near": found.near, "message": found.message} if found else None
