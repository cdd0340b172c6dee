"""The base of the admin's read-only lists, each confined to the user's namespaces."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import PAGE_VAR, SEARCH_VAR, ChangeList
from django.core.paginator import Paginator
from django.db import OperationalError, transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.functional import cached_property
from psycopg.errors import QueryCanceled

from queues import access, names
from queues.access import Entrance, Permission, Principal
from queues.admin.near import OffersNearNames
from queues.db import queries
from queues.models import Queue
from queues.reports.queues import namespace_names, visible_namespaces

PAGES_AHEAD = 20
LONGEST_SEARCH_SECONDS = 5


class SearchTooSlow(Exception):
    pass


@contextmanager
def bounded_search() -> Iterator[None]:
    """No index serves a search for text, so one that finds little reads the whole table."""
    try:
        with transaction.atomic():
            queries.rows(f"SET LOCAL statement_timeout = '{LONGEST_SEARCH_SECONDS}s'")
            yield
    except OperationalError as error:
        if isinstance(error.__cause__, QueryCanceled):
            raise SearchTooSlow from error
        raise


def principal_of(request: HttpRequest) -> Principal:
    return access.principal_of(request, Entrance.ADMIN)


class NearbyPaginator(Paginator):  # type: ignore[type-arg]
    """Counts only a few pages past the one asked for: a full count reads the whole table."""

    most: int | None = None

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[: self.most].count())


class NamespaceFilter(admin.SimpleListFilter):
    title = "namespace"
    parameter_name = "namespace"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(found.name, found.name) for found in visible_namespaces(principal_of(request))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(namespace=self.value()) if self.value() else queryset


class ReadOnlyAdmin(OffersNearNames):
    """Only controls may write these tables, so not even a superuser can do it here."""

    permission = Permission.INSPECT
    change_list_template = "queues/admin/change_list.html"
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    class Media:
        css = {"all": ["queues/admin.css"]}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        principal = principal_of(request)
        rows: QuerySet[Any] = super().get_queryset(request)
        return rows.filter(self.within_reach(principal)) if principal.namespaces else rows

    def known_names(self, request: HttpRequest) -> Iterable[str]:
        queues = Queue.objects.filter(namespace__in=namespace_names(principal_of(request)))
        return queues.order_by("name").values_list("name", flat=True).distinct()

    def within_reach(self, principal: Principal) -> Q:
        return Q(namespace__in=principal.namespaces)

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not request.GET:  # Nothing to search for, and where a stopped search lands.
            return super().changelist_view(request, *args, **kwargs)
        try:
            with bounded_search():
                response = super().changelist_view(request, *args, **kwargs)
                if isinstance(response, TemplateResponse) and response.context_data:
                    # The template would read the rows later, outside the limit.
                    len(getattr(response.context_data.get("cl"), "result_list", ()))
                return response
        except SearchTooSlow:
            return self.search_stopped(request, request.path)

    def search_stopped(self, request: HttpRequest, list_url: str) -> HttpResponse:
        said = (
            f"The search was stopped after {LONGEST_SEARCH_SECONDS} seconds, and this list is not "
            "filtered. Choose a date or a namespace first, then search within it."
        )
        self.message_user(request, said, messages.ERROR)
        return HttpResponseRedirect(list_url)

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        if any(names.UNSTORABLE.search(v) for _, values in request.GET.lists() for v in values):
            raise IncorrectLookupParameters
        return super().get_changelist_instance(request)

    def get_paginator(
        self,
        request: HttpRequest,
        queryset: QuerySet[Any],
        per_page: int,
        *args: Any,
        **kwargs: Any,
    ) -> NearbyPaginator:
        asked = request.GET.get(PAGE_VAR, "")
        page = int(asked) if asked.isdecimal() and len(asked) < 10 else 1
        paginator = NearbyPaginator(queryset, per_page)
        if not request.GET.get(SEARCH_VAR, "").strip():  # A search has a time limit instead.
            paginator.most = (page + PAGES_AHEAD) * per_page
        return paginator

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.permission in principal_of(request).permissions

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
