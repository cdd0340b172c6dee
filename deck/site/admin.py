"""People in the admin: a role and namespaces, in place of Django's flags and permissions."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html

from deck.site import accounts, error_pages, throttle
from deck.site.sign_on.identities import uses_sign_on
from queues.access import Entrance, Permission, Role, principal_of
from queues.access.roles import HUMAN_ROLES
from queues.admin.access_forms import ChangesAccess, namespace_choices
from queues.admin.near import OffersNearNames
from queues.audit import Action
from queues.controls.access import access_of, grant, live_tokens_made_by, record_about, revoke_token
from queues.models import GroupBinding, Identity


class _TokensField(forms.TypedMultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        """A ticked token may have been revoked since. Only those still on offer are acted on."""
        return True


class AccessForm(forms.ModelForm):  # type: ignore[type-arg]
    role = forms.ChoiceField(
        required=False, choices=[("", "No access"), *((role, role.title()) for role in HUMAN_ROLES)]
    )
    namespaces = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, this person reaches every namespace.",
    )
    revoke = _TokensField(
        label="Tokens to revoke",
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="This person created these, and may have kept a copy. With No access, the ticked "
        "ones are revoked, and any program that uses one stops working.",
    )
    shown = forms.JSONField(required=False, widget=forms.HiddenInput)

    class Media:
        js = ["queues/once.js"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            access = access_of(self.instance)
            made = live_tokens_made_by(self.instance)
            # Without its token a gate hears of no pause, so that is never the default.
            ticked = [token.pk for token in made if token.role != Role.WORKER]
            self.initial.update(access, shown=access, revoke=ticked)
            self.fields["revoke"].choices = [(one.pk, f"{one} ({one.role})") for one in made]  # type: ignore[attr-defined]
        self.fields["namespaces"].choices = namespace_choices(self.initial.get("namespaces", []))  # type: ignore[attr-defined]
        if self.instance.pk and uses_sign_on(self.instance):
            self._offer_only_removal()

    def _offer_only_removal(self) -> None:
        """Anything else would be a way round the provider's groups."""
        role: Any = self.fields["role"]
        role.choices = [one for one in role.choices if one[0] in ("", self.initial["role"])]
        role.help_text = (
            "Their groups at the provider decide this, at each sign-in. No access ends their "
            "sessions now; to keep them out, take them out of those groups too."
        )
        self.fields["namespaces"].disabled = True


class NewPersonForm(AccessForm, UserCreationForm):  # type: ignore[type-arg]
    pass


# Editing a role's group would change what the role means, with no audit. There are no others here.
admin.site.unregister([User, Group, GroupBinding])


@admin.register(User)
class PersonAdmin(OffersNearNames, ChangesAccess, UserAdmin):  # type: ignore[type-arg]
    whose = "person's"
    form = AccessForm
    add_form = NewPersonForm
    add_fieldsets = [
        (None, {"fields": ["username", "password1", "password2", "role", "namespaces"]})
    ]
    list_display = ["username", "access", "sign_in", "last_login"]
    actions = ["end_lockout"]
    list_filter = ["groups"]
    search_fields = ["username"]

    @admin.display
    def access(self, user: User) -> str:
        given = access_of(user)
        role = "superuser" if user.is_superuser else given["role"]
        where = ", ".join(given["namespaces"]) or "every namespace"
        return f"{role} in {where}" if role else "no access"

    @admin.display(description="sign-in")
    def sign_in(self, user: User) -> str:
        if uses_sign_on(user):
            return "Single sign-on"
        if places := throttle.lockouts(user.username):
            return f"Locked out from {', '.join(places)}"
        return "" if user.has_usable_password() else "Password disabled"

    @admin.action(description="End the lockout", permissions=["change"])
    def end_lockout(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            if not throttle.lockouts(user.username):
                messages.warning(request, f"There was no lockout of {user}.")
                continue
            with transaction.atomic():
                throttle.unlock(user.username)
                record_about(principal_of(request, Entrance.ADMIN), Action.END_LOCKOUT, user)
            messages.success(request, f"Ended the lockout of {user}.")

    @admin.display(description="Password")
    def set_password(self, user: User) -> str:
        url = reverse("admin:auth_user_password_change", args=[user.pk])
        return format_html('<a href="{}">Set a new password</a>', url)

    @admin.display(description="Single sign-on")
    def identity(self, user: User) -> str:
        known = Identity.objects.get(user=user)
        return f"The subject {known.subject} at {known.issuer}"

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        # The audit knows people by name.
        return ["username", "set_password", "identity"] if obj else []

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if not obj:
            return self.add_fieldsets
        if not self.has_change_permission(request, obj):
            return [(None, {"fields": ["username", "access"]})]
        tokens = ["revoke"] if live_tokens_made_by(obj) else []
        fields = ["username", "role", *tokens, "namespaces", "shown"]
        if uses_sign_on(obj):
            fields.append("identity")
        elif not accounts.why_no_password(request.user):
            fields.append("set_password")
        return [(None, {"fields": fields})]

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        given, principal = form.cleaned_data, principal_of(request, Entrance.ADMIN)
        role = Role(given["role"]) if given["role"] else None
        if not change:
            obj.save()
            if not role:
                record_about(principal, Action.ADD_USER, obj)
        grant(principal, obj, role, given["namespaces"], shown=given["shown"] if change else None)
        if not change or (role and not {"role", "namespaces"}.intersection(form.changed_data)):
            return
        for token in live_tokens_made_by(obj):
            if not role and token.pk in given["revoke"]:
                revoke_token(principal, token.name, token.pk)
                messages.success(request, f"Revoked {token}.")
        if made := live_tokens_made_by(obj):
            said = f"Tokens that {obj} created still work: {', '.join(map(str, made))}."
            messages.warning(request, f"{said} If they kept a copy, revoke it under Tokens.")

    def user_change_password(
        self, request: HttpRequest, id: str, form_url: str = ""
    ) -> HttpResponse:
        if self.has_module_permission(request) and (
            refusal := accounts.why_no_password(request.user, self.get_object(request, unquote(id)))
        ):
            return error_pages.no_password(refusal)
        with transaction.atomic():  # The password and its audit entry, or neither.
            return super().user_change_password(request, id, form_url)

    def log_change(self, request: HttpRequest, obj: User, message: Any) -> Any:
        if getattr(request.resolver_match, "url_name", "") == "auth_user_password_change":
            accounts.after_new_password(principal_of(request, Entrance.ADMIN), obj)
        return super().log_change(request, obj, message)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return principal_of(request).may(Permission.MANAGE, None)

    def has_view_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return self.has_module_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request) and not accounts.why_no_password(request.user)

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        """Not a superuser, whose password would be a way to become one; nor your own role,
        so that the last admin cannot lock everyone out."""
        protected = obj is not None and (obj.is_superuser or obj == request.user)
        return not protected and self.has_module_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        """Choose "No access" instead, which is audited and keeps the name from being reused."""
        return False
