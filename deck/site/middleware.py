"""What the site adds around Deck's own pages: sign-in, the admin and error pages need it too."""

from collections.abc import Callable
from functools import partial

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware

from deck.site.error_pages import database_unavailable
from queues.api.urls import view as api
from queues.web.page import policy

_PROBES = ("/api/health", "/api/ready")

Respond = Callable[[HttpRequest], HttpResponseBase]


class SiteMiddleware(CommonMiddleware):
    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        # A load balancer probes each node by its address, which ALLOWED_HOSTS cannot know.
        return None if request.path in _PROBES else super().process_request(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OperationalError | InterfaceError):
            return database_unavailable(request, error)
        return None

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        response = super().process_response(request, response)
        if not request.path.startswith("/api/"):
            response.headers.setdefault("Content-Security-Policy", policy())
        return response


def straight_to_the_api(get_response: Respond) -> Respond:
    """The middleware after this is for browsers: the API reads no cookie."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        respond: Respond = get_response
        if request.path_info.startswith("/api/"):
            respond = partial(api, root="api/", rest=request.path_info.removeprefix("/api/"))
        return respond(request)

    return middleware
