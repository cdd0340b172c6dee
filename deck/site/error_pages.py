"""The site's error pages. None touches the database, which may be what failed."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from queues.logs import Events

log = Events(__name__)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(
        400,
        "Bad request",
        "Deck could not accept this request. If every page says so, this address is not the one "
        "in DECK_PUBLIC_URL, or among DECK_SERVICE_HOSTS.",
    )


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(403, "Not allowed", "Your role does not allow this. An admin can change it.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _page(
        403,
        "Nothing was changed",
        "The form had expired, or did not come from this site. Reload its page and try again.",
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    explanation = "There is nothing at this address."
    if not request.path.startswith(home := f"{settings.URL_PREFIX}/"):
        explanation += f" Deck is under {home}, and a proxy must pass that path on unchanged."
    return _page(404, "Page not found", explanation)


def no_password(explanation: str) -> HttpResponse:
    return _page(403, "No password can be set", explanation)


def server_error(request: HttpRequest) -> HttpResponse:
    return _page(
        500,
        "Something went wrong",
        "The error is in the log. If you were making a change, check whether it took effect.",
    )


def database_unavailable(request: HttpRequest, error: Exception) -> HttpResponse:
    log.warning("database_unavailable", error=str(error))
    response = _page(
        503,
        "Deck cannot reach its database",
        "It reconnects by itself. Reload this page in a moment.",
    )
    response["Retry-After"] = "5"
    return response


def _page(status: int, title: str, explanation: str) -> HttpResponse:
    context = {"title": title, "explanation": explanation}
    return HttpResponse(render_to_string("queues/problem.html", context), status=status)
