import copy
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import PAGE_VAR, SEARCH_VAR
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from queues import names
from queues.access import Entrance, Principal
from queues.admin import bound, search
from queues.admin.bound import (
    NamespaceFilter,
    ReadOnlyAdmin,
    SearchTooSlow,
    bounded_search,
    principal_of,
)
from queues.admin.export import csv_response
from queues.audit.entries import NARROW_ACTIONS, Action
from queues.audit.sentences import sentence
from queues.db.queries import rows
from queues.models import AuditEntry
from queues.reports.activity import access_changes
from queues.reports.queues import namespace_names
from queues.wording.actors import author
from queues.wording.parts import exact_time

# One step down deck_audit_by_namespace for each, where DISTINCT would read the whole table.
NAMESPACES = """
    WITH RECURSIVE named (name) AS (
        SELECT '' COLLATE "C"
        UNION ALL
        SELECT (
            SELECT namespace::text FROM deck_audit_entry
            WHERE namespace > name ORDER BY namespace LIMIT 1
        ) FROM named WHERE name IS NOT NULL
    )
    SELECT name FROM named WHERE name <> ''
"""


class AuditedNamespaceFilter(NamespaceFilter):
    """As on the Activity page, a namespace comes with the changes to users and tokens."""

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        principal = principal_of(request)
        live = set(namespace_names(principal))
        named = live.union(name for (name,) in rows(NAMESPACES) if principal.reaches(name))
        return [(name, name if name in live else f"{name} (deleted)") for name in sorted(named)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(namespace__in=[self.value(), ""]) if self.value() else queryset


class ActionFilter(admin.SimpleListFilter):
    """Its choices are fixed: Django's own filter would read the whole table to find them."""

    title = parameter_name = "action"
    values: tuple[str, ...] = (*Action, *NARROW_ACTIONS)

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
    list_display = ("when", "change", "reason", "who", "entrance", "namespace", "queue_name")
    list_filter = (("at", DateFilter), AuditedNamespaceFilter, ActionFilter, EntranceFilter)
    search_fields = search.FIELDS
    ordering = ("-at", "-id")
    sortable_by = ("when",)  # The only order that an index serves.

    @admin.display(description="queue")
    def queue_name(self, entry: AuditEntry) -> str | None:
        return entry.queue and names.visible(entry.queue)

    def within_reach(self, principal: Principal) -> Q:
        return super().within_reach(principal) | (access_changes(principal) or Q())

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if not search_term.strip():
            return queryset, False
        ids, unsearched = search.find(queryset, search_term, bound.LONGEST_SEARCH_SECONDS)
        if unsearched:
            older = request.GET.copy()
            older.pop(PAGE_VAR, None)
            older["at__lte"] = unsearched.at.isoformat()
            said = format_html(
                'Time ran out: this search reached back only to {}. <a href="?{}">{}</a>',
                self.when(unsearched),
                older.urlencode(),
                "Search older entries",
            )
            self.message_user(request, said, messages.WARNING)
        # One parameter, however many match.
        return queryset.filter(id__in=RawSQL("SELECT unnest(%s::bigint[])", [ids])), False

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.export)
        return [path("export/", view, name="queues_auditentry_export"), *super().get_urls()]

    def export(self, request: HttpRequest) -> HttpResponseBase:
        """Every entry that the list shows under the same search and filters."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        # The download searches as it goes, with no time limit.
        unsearched = copy.copy(request)
        unsearched.GET = query = request.GET.copy()  # type: ignore[assignment]
        words = query.pop(SEARCH_VAR, [""])[-1]
        try:
            with bounded_search():
                entries = self.get_changelist_instance(unsearched).queryset
        except SearchTooSlow:
            return self.search_stopped(request, reverse("admin:queues_auditentry_changelist"))
        except IncorrectLookupParameters:
            raise BadRequest("The filters cannot be read.") from None
        return csv_response(request, entries, words)

    @admin.display(ordering="at")
    def when(self, entry: AuditEntry) -> str:
        return exact_time(entry.at)

    @admin.display(description="actor")
    def who(self, entry: AuditEntry) -> str:
        return author(entry)

    def change(self, entry: AuditEntry) -> str:
        return str(sentence(entry))
