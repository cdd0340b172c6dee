"""The one Django view behind every API route: it routes, and turns errors into answers."""

import json
from datetime import datetime
from typing import Any, cast
from urllib.parse import quote, unquote, unquote_to_bytes

from django.core.exceptions import SuspiciousOperation
from django.db import InterfaceError, OperationalError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import Resolver404, URLResolver
from django.urls.resolvers import RoutePattern
from ninja import NinjaAPI
from ninja.errors import ValidationError
from ninja.parser import Parser
from ninja.renderers import BaseRenderer

from queues import errors
from queues.access import Entrance
from queues.api import contracts, refusals
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.audit.entries import timestamp
from queues.logs import Events

log = Events(__name__)

# The controls' words for fields, where the contract has its own.
FIELD_NAMES = {"queue": "task_queue", "duration": "duration_seconds", "build": "build_id"}
RETRY_SECONDS = 2


def answer(request: Request, body: dict[str, Any], status: int = 200) -> HttpResponse:
    return HttpResponse(_json(request, body), status=status, content_type="application/json")


def _json(request: Request, body: dict[str, Any]) -> str:
    return json.dumps(
        contracts.completed(request.route, body), default=_time, separators=(",", ":")
    )


def _time(value: object) -> str | None:
    if not isinstance(value, datetime):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return timestamp(value)


class _Renderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> str:
        return _json(cast(Request, request), data)


class _Parser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return cast(Request, request).json


class Api(NinjaAPI):
    def __init__(self, **options: Any) -> None:
        super().__init__(renderer=_Renderer(), parser=_Parser(), openapi_url=None, **options)

    def set_default_exception_handlers(self) -> None:
        """None: every error goes up to the view."""

    def get_content_type(self) -> str:
        return "application/json"


def view_of(api: Api) -> Any:
    # Django's own resolving decodes the path first, and so reads `a%2Flimits` as `a/limits`.
    resolver = URLResolver(RoutePattern(""), [route for route in api.urls[0] if str(route.pattern)])

    @transaction.non_atomic_requests
    def view(request: Request, root: str, rest: str = "") -> HttpResponseBase:
        request.route = root + rest
        try:
            response = _dispatch(resolver, request)
        except Exception as error:
            response = _refuse(request, _refusal_for(request, error))
        if contract := contracts.contract_of(request.route):
            response[contract.header] = contract.version
        response["Cache-Control"] = "no-store"
        return response

    # No cookie is ever read here, so there is no session to forge a request with or to require.
    view.csrf_exempt = True  # type: ignore[attr-defined]
    view.login_required = False  # type: ignore[attr-defined]
    return view


def _dispatch(resolver: URLResolver, request: Request) -> HttpResponseBase:
    try:
        match = resolver.resolve("/".join(quote(part, safe="") for part in _segments(request)))
    except Resolver404:
        raise refusals.no_route() from None
    request.spans_segments = any("/" in str(value) for value in match.kwargs.values())
    request.path_values = {
        name: unquote(value, errors="surrogateescape") if isinstance(value, str) else value
        for name, value in match.kwargs.items()
    }
    response: HttpResponseBase = match.func(request, **request.path_values)
    if response.status_code == 405:
        if request.spans_segments:
            raise refusals.no_route()
        allowed = response["Allow"]
        message = f"This route takes {allowed}."
        response = _refuse(request, Refusal(405, "method_not_allowed", message))
        response["Allow"] = allowed
    return response


def _segments(request: Request) -> list[bytes]:
    """The route, split as it was sent, before any `%2F` was decoded."""
    decoded = request.route.encode(errors="replace").split(b"/")
    raw = getattr(request, "scope", {}).get("raw_path") or (
        request.META.get("RAW_URI") or request.META.get("REQUEST_URI") or ""
    ).encode("latin-1", errors="replace")
    segments: list[bytes] = []
    covered = 0
    for part in reversed(raw.partition(b"?")[0].split(b"/")):
        segments.insert(0, unquote_to_bytes(part))
        covered += 1 + segments[0].count(b"/")
        if covered >= len(decoded):
            break
    return segments if covered == len(decoded) and segments[0] == decoded[0] else decoded


def _refusal_for(request: Request, error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case ValidationError() if request.route.startswith(contracts.DEBUG_PREFIX):
            return refusals.invalid_duration(error.errors[0], request.json)
        case ValidationError():
            typed = request.auth.principal.entrance == Entrance.DECKCTL
            return refusals.invalid_schema(error.errors, with_units=typed)
        case errors.Invalid():
            return refusals.invalid({FIELD_NAMES.get(error.field, error.field): [str(error)]})
        case errors.Forbidden():
            return refusals.forbidden(request.auth.principal, request.auth.permission)
        case errors.NamespaceNotFound():
            return refusals.namespace_not_found(error.namespace)
        case errors.NotFound():
            return Refusal(404, "not_found", str(error))
        case errors.Conflict():
            return Refusal(409, "conflict", str(error))
        case errors.SchemaOutdated():
            return Refusal(503, "schema_changed", str(error), retry_after_seconds=RETRY_SECONDS)
        case errors.Busy():
            return Refusal(503, "busy", str(error), retry_after_seconds=RETRY_SECONDS)
        case SuspiciousOperation():
            return Refusal(400, "bad_request", str(error))
        case OperationalError() | InterfaceError():
            log.warning("database_unavailable", error=str(error))
            message = (
                "Deck cannot reach its database. If this was a change, check whether it was made."
            )
            return Refusal(503, "database_unavailable", message, retry_after_seconds=RETRY_SECONDS)
    log.error("api_error", exc_info=error, route=request.route)
    return Refusal(500, "server_error", "Something went wrong. The error is in Deck's log.")


def _refuse(request: Request, refusal: Refusal) -> HttpResponse:
    body, status = refusal.body, refusal.status
    if contracts.contract_of(request.route) is contracts.WORKER:
        body = {"error": body["message"], **body}
    elif request.route.startswith(contracts.DEBUG_PREFIX):
        body = {"detail": body["message"], **body}
        if body["reason"] == "malformed_json":
            status = 422
            body["detail"] = [{"type": "json_invalid", "loc": ["body"], "msg": body["message"]}]
    response = answer(request, body, status)
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if "retry_after_seconds" in body:
        response["Retry-After"] = body["retry_after_seconds"]
    return response
