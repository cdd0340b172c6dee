"""Slows the guessing of passwords, in such a way that no stranger can lock anyone out.

django-axes counts wrong passwords by name and address. A browser that has proved itself for a name
is counted under an address of its own, which nobody else's guesses reach.
"""

from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from axes.handlers.database import AxesDatabaseHandler
from axes.models import AccessAttempt, AccessLog
from axes.utils import reset
from django.conf import settings
from django.db.models import Count, Exists, OuterRef, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

MOST_NAMES = 20  # With wrong passwords, from one address, within the cool-off.
REMEMBER_FOR = timedelta(days=90)
COOKIE = "deck_browser"
OWN_BROWSER = "::"  # No request comes from the unspecified address.


class Handler(AxesDatabaseHandler):
    def is_locked(self, request: HttpRequest, credentials: Any = None) -> bool:
        if super().is_locked(request, credentials):
            return True
        address, name = counted_address(request), credentials["username"]
        return _addresses_closed_to(name).filter(ip_address=address).exists()


def remember(request: HttpRequest, response: HttpResponse, name: str) -> None:
    """After a sign-in: this browser and this address are the person's."""
    AccessLog.objects.create(username=name, ip_address=_client_address(request))
    response.set_signed_cookie(
        COOKIE,
        name,
        max_age=REMEMBER_FOR,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def remembered_name(request: HttpRequest) -> str | None:
    return request.get_signed_cookie(COOKIE, None, max_age=REMEMBER_FOR)


def count_as_own_browser(request: HttpRequest) -> None:
    """Call it before `authenticate`, once the request has shown that the name is its own."""
    vars(request)["deck_own_browser"] = True


def counted_address(request: HttpRequest) -> str | None:
    return OWN_BROWSER if "deck_own_browser" in vars(request) else _client_address(request)


def recent_failures() -> QuerySet[Any]:
    since = timezone.now() - settings.AXES_COOLOFF_TIME
    failures: QuerySet[Any] = AccessAttempt.objects.filter(attempt_time__gte=since)
    return failures


def lockouts(name: str) -> list[str]:
    """Where that name is locked out from."""
    counts = recent_failures().filter(username=name).values_list("ip_address")
    locked = counts.annotate(failures=Sum("failures_since_start")).order_by("ip_address")
    return [
        "their own browser" if address == OWN_BROWSER else str(address)
        for address, failures in locked
        if failures >= settings.AXES_FAILURE_LIMIT
    ] + [f"{address} (the whole address)" for address in _addresses_closed_to(name)]


def unlock(name: str) -> None:
    """An address that is locked out stays so for every other name."""
    for address in _addresses_closed_to(name):
        AccessLog.objects.create(username=name, ip_address=address)
    reset(username=name)


def _addresses_closed_to(name: str) -> QuerySet[Any]:
    """Those that have tried too many names, unless this one has signed in from there."""
    own = AccessLog.objects.filter(username=name, ip_address=OuterRef("ip_address"))
    tried = recent_failures().exclude(ip_address=OWN_BROWSER).exclude(Exists(own))
    counted = tried.values("ip_address").annotate(names=Count("username", distinct=True))
    closed: QuerySet[Any] = counted.filter(names__gte=MOST_NAMES).order_by("ip_address")
    return closed.values_list("ip_address", flat=True)


def _client_address(request: HttpRequest) -> str | None:
    """Each proxy appends its peer; anything further left can be forged."""
    if settings.PROXY_COUNT:
        hops = request.headers.get("X-Forwarded-For", "").split(",")
        with suppress(IndexError, ValueError):
            return _one_per_client(hops[-settings.PROXY_COUNT])
    peer = request.META.get("REMOTE_ADDR")
    return _one_per_client(peer) if peer else None


def _one_per_client(text: str) -> str:
    """Whoever has one IPv6 address has its whole /64."""
    address = ip_address(text.strip().partition("%")[0])
    if not isinstance(address, IPv6Address):
        return str(address)
    return str(address.ipv4_mapped or ip_network((address, 64), strict=False)[1])
