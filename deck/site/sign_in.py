"""Signing in to the stand-alone site."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from deck.site import throttle
from deck.site.sign_on.identities import uses_sign_on
from queues.web import sign_in


class SignInForm(sign_in.SignInForm):
    request: HttpRequest

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("username", "") == throttle.remembered_name(self.request):
            throttle.count_as_own_browser(self.request)
        return super().clean()

    def confirm_login_allowed(self, user: Any) -> None:
        if uses_sign_on(user):  # Someone set its password in a shell.
            raise ValidationError("This account signs in only by single sign-on.")
        super().confirm_login_allowed(user)


class SignIn(sign_in.SignIn):
    form_class = SignInForm
    extra_context = {"stand_alone": True}

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        if settings.SIGN_ON:  # On a phone, the keyboard would cover the button that most need.
            context["form"].fields["username"].widget.attrs.pop("autofocus")
        ways = {"sign_on": bool(settings.SIGN_ON), "passwords_off": not settings.PASSWORD_SIGN_IN}
        return context | ways

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if settings.PASSWORD_SIGN_IN:
            return super().post(request, *args, **kwargs)
        messages.warning(request, "Passwords are turned off. Use single sign-on.")
        return HttpResponseRedirect(request.get_full_path())

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        throttle.remember(self.request, response, form.get_user().username)
        return response


def admin_sign_in(request: HttpRequest) -> HttpResponse:
    """The admin sends here whomever it turns away. The site has one sign-in page."""
    if request.user.is_authenticated:
        raise PermissionDenied
    return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
