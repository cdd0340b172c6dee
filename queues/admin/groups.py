"""The role and namespaces that a host project's groups carry."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest

from queues.access import Permission, Role
from queues.access.roles import HUMAN_ROLES
from queues.admin.access_forms import ChangesAccess, namespace_choices
from queues.admin.bound import principal_of
from queues.controls.group_access import access_of_group, grant_group
from queues.models import GroupBinding


class GroupBindingForm(forms.ModelForm):  # type: ignore[type-arg]
    role = forms.ChoiceField(
        choices=[("", "Choose a role"), *((role, role.title()) for role in HUMAN_ROLES)],
        help_text="Someone in several groups gets only their highest role, in its own namespaces.",
    )
    everywhere = forms.BooleanField(label="Every namespace", required=False)
    namespaces = forms.MultipleChoiceField(
        label="Only these namespaces", required=False, widget=forms.CheckboxSelectMultiple
    )
    shown = forms.JSONField(required=False, widget=forms.HiddenInput)

    class Media:
        js = ["queues/once.js"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            access = access_of_group(self.instance.group)
            self.initial.update(access, shown=access, everywhere=not access["namespaces"])
        self.fields["namespaces"].choices = namespace_choices(self.instance.namespaces)  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        super().clean()
        given = self.cleaned_data
        if "namespaces" in given and given["everywhere"] == bool(given["namespaces"]):
            self.add_error("namespaces", "Tick either Every namespace or some of these.")
        return given


@admin.register(GroupBinding)
class GroupBindingAdmin(ChangesAccess):
    whose = "group's"
    form = GroupBindingForm
    fields = ("group", "role", "everywhere", "namespaces", "shown")
    list_display = ("group", "role_now", "reach")
    ordering = ("group__name",)
    actions = None

    class Media:
        css = {"all": ["queues/admin.css"]}

    @admin.display(description="role")
    def role_now(self, binding: GroupBinding) -> str:
        return access_of_group(binding.group)["role"] or "no access"

    @admin.display(description="namespaces")
    def reach(self, binding: GroupBinding) -> str:
        return ", ".join(binding.namespaces) or "every namespace"

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["group"] if obj else []

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        own = Group.objects.exclude(name__in=[role.group for role in HUMAN_ROLES]).order_by("name")
        return super().formfield_for_foreignkey(db_field, request, queryset=own, **kwargs)

    def save_model(self, request: HttpRequest, obj: GroupBinding, form: Any, change: bool) -> None:
        given = form.cleaned_data
        role, shown = Role(given["role"]), given["shown"] if change else None
        grant_group(principal_of(request), obj.group, role, given["namespaces"], shown=shown)

    def delete_model(self, request: HttpRequest, obj: GroupBinding) -> None:
        """The role goes too. Left behind, it would reach every namespace."""
        grant_group(principal_of(request), obj.group, None)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return principal_of(request).may(Permission.MANAGE, None)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)
