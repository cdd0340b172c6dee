from typing import Any

from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.http import HttpRequest

from queues.models import Identity

PATH = f"{__name__}.SignOnBackend"


class SignOnBackend(ModelBackend):
    """Owns the sessions that single sign-on began, so they end when it is off or has moved."""

    def authenticate(self, request: HttpRequest | None, *args: Any, **kwargs: Any) -> None:
        """It knows no passwords."""

    def get_user(self, user_id: int) -> User | None:
        ours = Identity.objects.filter(issuer=settings.SIGN_ON and settings.SIGN_ON.issuer)
        return User.objects.filter(pk=user_id, is_active=True, pk__in=ours.values("user")).first()
