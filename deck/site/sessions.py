"""On the stand-alone site a session is only for Deck, so it ends with its person's access."""

from functools import partial
from typing import Any

from django.contrib import auth, messages
from django.contrib.auth import middleware
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from queues.access import principal_of


class AuthenticationMiddleware(middleware.AuthenticationMiddleware):
    def process_request(self, request: HttpRequest) -> None:
        super().process_request(request)
        # Lazy like Django's, so that an outage is met in the view, which has a page for it.
        request.user = SimpleLazyObject(partial(_user_with_access, request))  # type: ignore[assignment]


def _user_with_access(request: HttpRequest) -> Any:
    request.user = auth.get_user(request)
    if request.user.is_authenticated and (refusal := principal_of(request).refusal):
        auth.logout(request)
        messages.warning(request, refusal)
    return request.user
