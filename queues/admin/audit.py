from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, path, reverse

from queues.access import Entrance
from queues.admin.bound import NamespaceFilter, ReadOnlyAdmin, SearchTooSlow, bounded_search
from queues.admin.export import csv_response
from queues.audit.entries import Action
from queues.audit.sentences import sentence
from queues.models import AuditEntry
from queues.wording.parts import exact_time


class ActionFilter(admin.SimpleListFilter):
    """Its choices are fixed: Django's own filter would read the whole table to find them."""

    title = parameter_name = "action"
    values: tuple[str, ...] = tuple(Action)

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, value.replace("_", " ")) for value in self.values]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{self.parameter_name: self.value()}) if self.value() else queryset


class EntranceFilter(ActionFilter):
    title = parameter_name = "entrance"
    values = tuple(Entrance)


class DateFilter(admin.DateFieldListFilter):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = "date"  # The field's name would give "By at".


@admin.register(AuditEntry)
class AuditAdmin(ReadOnlyAdmin):
    change_list_template = "queues/admin/audit_list.html"
    list_display = ("when", "actor", "entrance", "namespace", "queue", "change", "reason")
    list_filter = (("at", DateFilter), NamespaceFilter, ActionFilter, EntranceFilter)
    search_fields = ("actor", "action", "namespace", "queue", "subject", "reason")
    search_help_text = "Search by actor, action, namespace, queue, subject or reason."
    ordering = ("-at", "-id")
    sortable_by = ("when",)  # The only order that an index serves.

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.export)
        return [path("export/", view, name="queues_auditentry_export"), *super().get_urls()]

    def export(self, request: HttpRequest) -> HttpResponseBase:
        """Every entry that the list shows under the same search and filters."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            with bounded_search():
                entries = self.get_changelist_instance(request).queryset
        except SearchTooSlow:
            return self.search_stopped(request, reverse("admin:queues_auditentry_changelist"))
        except IncorrectLookupParameters:
            raise BadRequest("The filters cannot be read.") from None
        return csv_response(request, entries)

    @admin.display(ordering="at")
    def when(self, entry: AuditEntry) -> str:
        return exact_time(entry.at)

    def change(self, entry: AuditEntry) -> str:
        return str(sentence(entry))
