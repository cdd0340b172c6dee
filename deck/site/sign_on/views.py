"""The way to the provider, and the way back."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps

from django.conf import settings
from django.contrib import auth
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from deck.site.sign_on import backend, identities
from deck.site.sign_on.config import SignOn
from deck.site.sign_on.outcomes import Deactivated, Failure, NoAccess, Stale
from queues import conf
from queues.errors import DeckError
from queues.logs import Events

log = Events(__name__)

LONGEST_SESSION = timedelta(hours=12)
LONGEST_NEXT = 4000
GROUPS_LOGGED = 50


def _step(
    view: Callable[[HttpRequest, SignOn], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    @never_cache
    @require_GET
    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if settings.SIGN_ON is None:
            raise Http404
        try:
            return view(request, settings.SIGN_ON)
        except Failure as failure:
            log.warning("sign_on_failed", kind=type(failure).__name__, cause=str(failure))
            return _failed(request, failure.status, failure.title, failure.explanation)
        except DeckError as error:
            return _failed(request, 503, "Deck cannot sign you in now", str(error))

    return guarded


@_step
def begin(request: HttpRequest, config: SignOn) -> HttpResponse:
    from deck.site.sign_on import provider

    path = reverse("sign_on_callback")
    callback = request.build_absolute_uri(settings.PUBLIC_ORIGIN + path)
    return HttpResponseRedirect(provider.begin(request, config, callback, _next(request)))


@_step
def callback(request: HttpRequest, config: SignOn) -> HttpResponse:
    from deck.site.sign_on import provider

    try:
        account, then = provider.finish(request, config)
    except Stale:
        if request.user.is_authenticated:  # Another tab finished first, or they went back.
            return HttpResponseRedirect(reverse("queues:overview"))
        raise
    user = identities.apply_groups(config, account)
    request.session.flush()
    if user is None:
        groups = sorted(account.groups)[:GROUPS_LOGGED]
        raise NoAccess(f"{account.name[:255]} has {config.groups_claim} {groups}, none mapped.")
    if not user.is_active:
        raise Deactivated(f"{user} is not active.")
    auth.login(request, user, backend.PATH)
    # Django would count a number of seconds again from each change to the session.
    request.session.set_expiry(timezone.now() + LONGEST_SESSION)
    log.info("signed_on", user=user.username)
    return HttpResponseRedirect(then or reverse("queues:overview"))


def _next(request: HttpRequest) -> str:
    asked = request.GET.get("next", "")
    ours = url_has_allowed_host_and_scheme(asked, request.get_host(), request.is_secure())
    return asked if ours and len(asked) <= LONGEST_NEXT else ""


def _failed(request: HttpRequest, status: int, title: str, explanation: str) -> HttpResponse:
    context = {
        "title": title,
        "explanation": explanation,
        "next": _next(request),
        "passwords": settings.PASSWORD_SIGN_IN,
        "environment": conf.environment(),
    }
    return render(request, "deck/sign_on_failed.html", context, status=status)
