"""What the site adds around Deck's own pages: sign-in, the admin and error pages need it too."""

from collections.abc import Callable

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware

from deck.site.addresses import is_api, is_probe
from deck.site.error_pages import database_unavailable
from queues.web.page import policy


class SiteMiddleware(CommonMiddleware):
    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        # A load balancer probes each node by its address, which ALLOWED_HOSTS cannot know.
        return None if is_probe(request.path) else super().process_request(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OperationalError | InterfaceError):
            return database_unavailable(request, error)
        return None

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        response = super().process_response(request, response)
        if not is_api(request.path):
            response.headers.setdefault("Content-Security-Policy", policy())
        for cookie in response.cookies.values():  # Not all of them have a setting for it.
            cookie["path"] = f"{settings.URL_PREFIX}/"
        return response


def on_one_thread(
    get_response: Callable[[HttpRequest], HttpResponseBase],
) -> Callable[[HttpRequest], HttpResponseBase]:
    """Goes last. Since it is sync, Django runs all the middleware above it as sync too, and does
    not move the request between the event loop and its thread twice for each.
    """
    return get_response
