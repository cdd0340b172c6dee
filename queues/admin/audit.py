from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from queues.access import Entrance
from queues.admin.bound import NamespaceFilter, ReadOnlyAdmin
from queues.dispatch.audit import Action
from queues.dispatch.sentences import sentence
from queues.models import AuditEntry
from queues.templatetags.deck import exact_time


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


@admin.register(AuditEntry)
class AuditAdmin(ReadOnlyAdmin):
    list_display = ("when", "actor", "entrance", "namespace", "queue", "change", "reason")
    list_filter = ("at", NamespaceFilter, ActionFilter, EntranceFilter)
    search_fields = ("actor", "action", "namespace", "queue", "subject", "reason")
    search_help_text = "Search by actor, action, namespace, queue, subject or reason."
    ordering = ("-at", "-id")
    sortable_by = ("when",)  # The only order that an index serves.

    @admin.display(ordering="at")
    def when(self, entry: AuditEntry) -> str:
        return exact_time(entry.at)

    def change(self, entry: AuditEntry) -> str:
        return str(sentence(entry))
