"""Where the site answers: pages under the public URL's path, and the API at the root as well."""

from django.conf import settings
from django.http import HttpRequest, HttpResponsePermanentRedirect
from django.http.request import split_domain_port
from django.utils.deprecation import MiddlewareMixin


def route(path: str) -> str:
    """The path as it would be on a site with no prefix."""
    prefix = settings.URL_PREFIX
    return path.removeprefix(prefix) if path.startswith(f"{prefix}/") else path


def is_api(path: str) -> bool:
    return route(path).startswith("/api/")


def is_probe(path: str) -> bool:
    return route(path) in ("/api/health", "/api/ready")


class DirectMiddleware(MiddlewareMixin):
    """Lets probes, and programs that use a service address, do without HTTPS. Never a page."""

    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        if not settings.PUBLIC_ORIGIN or is_probe(request.path):
            return None
        if split_domain_port(request.get_host())[0] in settings.SERVICE_HOSTS:
            allowed = is_api(request.path) or route(request.path) == "/metrics"
        else:
            allowed = request.is_secure()
        if allowed:
            return None
        path = settings.URL_PREFIX + route(request.get_full_path())
        return HttpResponsePermanentRedirect(settings.PUBLIC_ORIGIN + path)
