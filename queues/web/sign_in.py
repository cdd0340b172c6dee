"""Signing in and out, for the stand-alone site and for projects that have no pages for it."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth import views
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.core.validators import MaxLengthValidator
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import resolve_url
from django.urls import path, reverse

from queues import conf
from queues.access import principal_for_user
from queues.web.page import policy


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That %(username)s and password do not match. Both are case-sensitive.",
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Django limits only the widget, and a failed attempt may be stored under the name typed.
        name: Any = self.fields["username"]
        name.validators.append(MaxLengthValidator(name.max_length))

    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        if not (principal := principal_for_user(user)).permissions:
            raise forms.ValidationError(principal.refusal)


class SignIn(views.LoginView):
    template_name = "deck/sign_in.html"
    form_class = SignInForm
    next_page = "queues:overview"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs, environment=conf.environment())


@login_not_required
def sign_in(request: HttpRequest) -> HttpResponseBase:
    """Only where the project chose it: it would be a way round any other page's second factor."""
    if resolve_url(settings.LOGIN_URL) != reverse("queues:sign_in"):
        raise Http404
    response = SignIn.as_view()(request)
    response.headers.setdefault("Content-Security-Policy", policy())
    return response


urlpatterns = [
    path("sign-in/", sign_in, name="sign_in"),
    path("sign-out/", views.LogoutView.as_view(next_page="queues:overview"), name="sign_out"),
]
