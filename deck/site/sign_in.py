"""Signing in to the stand-alone site."""

from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from deck.site import throttle
from queues.web import sign_in


class SignInForm(sign_in.SignInForm):
    request: HttpRequest

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("username", "") == throttle.remembered_name(self.request):
            throttle.count_as_own_browser(self.request)
        return super().clean()


class SignIn(sign_in.SignIn):
    form_class = SignInForm
    extra_context = {"stand_alone": True}

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        throttle.remember(self.request, response, form.get_user().username)
        return response


def admin_sign_in(request: HttpRequest) -> HttpResponse:
    """The admin sends here whomever it turns away. The site has one sign-in page."""
    if request.user.is_authenticated:
        raise PermissionDenied
    return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
