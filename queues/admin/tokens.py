import secrets
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from queues import durations
from queues.access import Permission, Role
from queues.admin.bound import ReadOnlyAdmin, principal_of
from queues.admin.near import OffersNearNames
from queues.controls import access
from queues.errors import DeckError, Invalid, NotFound
from queues.models import Token
from queues.reports.queues import visible_namespaces


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="The audit names the token by this.")
    role = forms.ChoiceField(choices=[(role.value, role.value) for role in Role])
    namespaces = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none for every namespace.",
    )
    expires = forms.CharField(
        label="Expires in", required=False, help_text="Such as 12h or 90d. Empty is never."
    )

    def clean_expires(self) -> int | None:
        try:
            text = self.cleaned_data["expires"]
            return durations.parse(text) if text else None
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None


@admin.register(Token)
class TokenAdmin(ReadOnlyAdmin):
    permission = Permission.MANAGE
    list_display = ("name", "role", "reach", "state", "expires_at", "last_used_at", "action")
    list_display_links = None
    fields = (
        "name",
        "role",
        "namespaces",
        "created_at",
        "expires_at",
        "last_used_at",
        "revoked_at",
    )
    search_fields = ("name",)
    ordering = ("-revoked_at", "name")
    actions = None
    known_names = OffersNearNames.known_names  # Of tokens, where the other lists have queues.

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        tokens = Token.objects.annotate(at=Now())
        if bound := principal_of(request).namespaces:
            return tokens.filter(namespaces__contained_by=sorted(bound)).exclude(namespaces=[])
        return tokens

    def get_urls(self) -> list[URLPattern]:
        add, revoke = (
            transaction.non_atomic_requests(self.admin_site.admin_view(view))
            for view in (self.create, self.revoke)
        )
        return [
            path("add/", add, name="queues_token_add"),
            path("<int:token_id>/revoke/", revoke, name="queues_token_revoke"),
            *super().get_urls(),
        ]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def create(self, request: HttpRequest) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        principal = principal_of(request)
        form = TokenForm(request.POST if request.method == "POST" else None)
        choices: Any = form.fields["namespaces"]
        choices.choices = [(one.name, one.name) for one in visible_namespaces(principal)]
        if principal.namespaces:
            choices.required, choices.help_text = True, ""
        if form.is_valid():
            given = form.cleaned_data
            try:
                token, secret = access.create_token(
                    principal,
                    given["name"],
                    Role(given["role"]),
                    given["namespaces"],
                    given["expires"],
                    request.POST.get("request_id", ""),
                )
            except DeckError as error:
                form.add_error(None, str(error))
            else:  # No redirect: the secret would have to travel in a cookie or the session.
                return self._page(request, "created", f"Created {token.name}", secret=secret)
        request_id = secrets.token_urlsafe(32)
        return self._page(request, "add", "Create a token", form=form, request_id=request_id)

    def revoke(self, request: HttpRequest, token_id: int) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        token = self.get_queryset(request).filter(id=token_id).first()
        if token is None:
            raise Http404("There is no such token.")
        typed = request.POST.get("name", "").strip()
        if typed != token.name and not token.revoked_at:
            wrong = request.method == "POST"
            return self._page(request, "revoke", f"Revoke {token.name}", token=token, wrong=wrong)
        try:
            access.revoke_token(principal_of(request), token.name, token.id)
            messages.success(request, f"Revoked {token.name}.")
        except NotFound:
            messages.warning(request, f"The token {token.name} was already revoked.")
        except DeckError as error:
            messages.error(request, str(error))
        return HttpResponseRedirect(reverse(f"{self.admin_site.name}:queues_token_changelist"))

    def _page(self, request: HttpRequest, name: str, title: str, **context: Any) -> HttpResponse:
        context |= {**self.admin_site.each_context(request), "opts": self.opts, "title": title}
        return TemplateResponse(request, f"queues/admin/token_{name}.html", context)

    @admin.display(description="namespaces")
    def reach(self, token: Token) -> str:
        return ", ".join(token.namespaces) or "all"

    def state(self, token: Any) -> str:
        return str(token.state(token.at))

    def action(self, token: Token) -> str:
        if token.revoked_at:
            return ""
        url = reverse(f"{self.admin_site.name}:queues_token_revoke", args=[token.id])
        return format_html('<a href="{}" aria-label="Revoke {}">Revoke</a>', url, token.name)
