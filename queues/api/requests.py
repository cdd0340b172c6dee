"""What a route receives, and the checks on a body that come before the token's."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest

from queues import strict_json
from queues.access import Permission, Principal
from queues.api.refusals import Refusal
from queues.db.targets import Target

LARGEST_BODY = 2 * 1024 * 1024


@dataclass(frozen=True)
class Caller:
    principal: Principal
    namespace: str
    permission: Permission | None  # What the route asked of the token.

    def target(self, queue: str | None = None) -> Target:
        return Target(self.namespace, queue)


class Request(HttpRequest):
    """For annotations: Django's request, with what the API's view adds to it."""

    auth: Caller
    route: str  # The path below Deck's mount point, such as `api/task-queues`.
    path_values: dict[str, Any]
    spans_segments: bool  # A name in the path has a slash that was not percent-encoded.
    json: Any
    is_routine: bool  # See `queues.api.quiet`.


def read_json(request: Request) -> None:
    """Set `request.json`. No body counts as an empty object."""
    body = _body(request)
    if not body.strip():
        request.json = {}
        request._body = b"{}"  # django-ninja would skip validation of an empty one.
        return
    media_type = (request.content_type or "").lower()
    if media_type != "application/json" and not media_type.endswith("+json"):
        raise Refusal(
            415,
            "unsupported_media_type",
            "Send the body as JSON, with the header Content-Type: application/json.",
            accepted_content_types=["application/json"],
        )
    try:
        request.json = strict_json.loads(body)
    except ValueError as error:
        raise _malformed(str(error)) from None
    if request.json == []:  # How PHP writes an empty object.
        request.json = {}


def _body(request: Request) -> bytes:
    try:
        if int(request.META.get("CONTENT_LENGTH") or 0) <= LARGEST_BODY:
            body = request.body
            if len(body) <= LARGEST_BODY:
                return body
    except ValueError:
        raise Refusal(400, "bad_request", "Content-Length is not a number.") from None
    except RequestDataTooBig:
        pass
    message = f"A request's body may take {LARGEST_BODY:,} bytes."
    raise Refusal(413, "payload_too_large", message, limit=LARGEST_BODY)


def _malformed(cause: str) -> Refusal:
    return Refusal(
        400, "malformed_json", f"The body is not usable JSON: {cause}.", json_error=cause
    )
