"""On the stand-alone site a session is only for Deck, so it ends with its person's access."""

from functools import partial
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth import middleware
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from queues.access import principal_of

TURNED_OFF = "The way that you signed in has been turned off. Sign in again."
BY_PASSWORD = "django.contrib.auth.backends.ModelBackend"


class AuthenticationMiddleware(middleware.AuthenticationMiddleware):
    def process_request(self, request: HttpRequest) -> None:
        super().process_request(request)
        # Lazy like Django's, so that an outage is met in the view, which has a page for it.
        request.user = SimpleLazyObject(partial(_user_with_access, request))  # type: ignore[assignment]


def _user_with_access(request: HttpRequest) -> Any:
    request.user = auth.get_user(request)
    refusal = ""
    if request.user.is_authenticated:
        refusal = principal_of(request).refusal
    elif backend := request.session.get(auth.BACKEND_SESSION_KEY):
        refusal = "" if backend in settings.AUTHENTICATION_BACKENDS else TURNED_OFF
    if refusal:
        auth.logout(request)
        messages.warning(request, refusal)
    return request.user


def end_password_sessions() -> None:
    """For good: one that is unused while passwords are off would work once they are on again."""
    for stored in Session.objects.iterator():
        if stored.get_decoded().get(auth.BACKEND_SESSION_KEY) == BY_PASSWORD:
            # Nobody is signed in to what is left, which only has the sign-in page say why.
            ended = SessionStore().encode({auth.BACKEND_SESSION_KEY: "turned off"})
            Session.objects.filter(pk=stored.pk).update(session_data=ended)
