"""Changing your own password."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import auth, messages
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core import signing
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from deck.site import accounts, error_pages, throttle
from queues.access import principal_of

REPEAT_WITHIN = timedelta(hours=1)  # Of opening the form.


class ChangePasswordForm(PasswordChangeForm):
    def __init__(self, request: HttpRequest, user: User, data: Any) -> None:
        super().__init__(user, data)
        self.request = request
        self.fields["new_password1"].help_text = "8 or more characters, and not easily guessed."

    def clean_old_password(self) -> str:
        password: str = self.cleaned_data["old_password"]
        if not _has_password(self.request, self.user.get_username(), password):
            raise forms.ValidationError(self.error_messages["password_incorrect"])
        return password


@sensitive_post_parameters()
@never_cache
@transaction.atomic
def change_password(request: HttpRequest) -> HttpResponse:
    if user := _changed_by_this_form(request):
        if request.user != user:  # The first answer, with the new session, never arrived.
            auth.login(request, user)
        list(messages.get_messages(request))  # Or its cookies did, and it would be said twice.
        return _done(request)
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    if refusal := accounts.why_no_password(request.user):
        return error_pages.no_password(refusal)
    user = User.objects.get(pk=request.user.pk)
    form = ChangePasswordForm(request, user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        form.save()
        auth.update_session_auth_hash(request, user)
        accounts.after_new_password(principal_of(request), user)
        return _done(request)
    shown = signing.dumps([user.pk, user.get_session_auth_hash()], salt=__name__)
    return render(request, "deck/change_password.html", {"form": form, "shown": shown})


def _changed_by_this_form(request: HttpRequest) -> User | None:
    """The person, if their password has become this form's new one since it was shown.

    Call it before reading the session, which a change still under way is about to replace.
    """
    with suppress(signing.BadSignature):
        signed = request.POST.get("shown", "")
        user_id, old_hash = signing.loads(signed, salt=__name__, max_age=REPEAT_WITHIN)
        user = User.objects.select_for_update().filter(pk=user_id).first()
        if user and user.get_session_auth_hash() != old_hash:
            return _has_password(request, user.username, request.POST.get("new_password1", ""))
    return None


def _has_password(request: HttpRequest, name: str, password: str) -> User | None:
    throttle.count_as_own_browser(request)
    return auth.authenticate(request, username=name, password=password)


def _done(request: HttpRequest) -> HttpResponse:
    messages.success(request, "Your password has been changed.")
    return redirect("queues:overview")
