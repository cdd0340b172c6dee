"""Signing in, and changing your own password."""

from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.contrib.auth import views
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.contrib.messages.views import SuccessMessageMixin
from django.core.exceptions import PermissionDenied
from django.core.validators import MaxLengthValidator
from django.http import HttpRequest, HttpResponse
from django.urls import reverse, reverse_lazy

from queues import conf


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That username and password do not match. Both are case-sensitive.",
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Django limits only the widget, and a failed attempt is stored under the name typed.
        self.fields["username"].validators.append(MaxLengthValidator(150))


class SignIn(views.LoginView):
    template_name = "deck/sign_in.html"
    form_class = SignInForm
    extra_context = {"environment": conf.environment()}


class ChangePasswordForm(PasswordChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = "8 or more characters, and not easily guessed."


class ChangePassword(SuccessMessageMixin, views.PasswordChangeView):  # type: ignore[type-arg]
    template_name = "deck/change_password.html"
    form_class = ChangePasswordForm
    success_url = reverse_lazy("queues:overview")
    success_message = "Your password has been changed."


def admin_sign_in(request: HttpRequest) -> HttpResponse:
    """The admin sends here whomever it turns away. The site has one sign-in page."""
    if request.user.is_authenticated:
        raise PermissionDenied
    return views.redirect_to_login(request.GET.get("next") or reverse("admin:index"))


def client_address(request: HttpRequest) -> str | None:
    """Whom to throttle. Each proxy appends its peer; anything further left can be forged."""
    if settings.PROXY_COUNT:
        hops = request.headers.get("X-Forwarded-For", "").split(",")
        with suppress(IndexError, ValueError):
            return str(ip_address(hops[-settings.PROXY_COUNT].strip().partition("%")[0]))
    return request.META.get("REMOTE_ADDR")
