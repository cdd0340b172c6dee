"""Offers the near name when a search in the admin finds nothing."""

from collections.abc import Iterable

from django.contrib import admin, messages
from django.contrib.admin.views.main import PAGE_VAR, SEARCH_VAR, ChangeList
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from queues import names
from queues.reports.names import nearest


class OffersNearNames(admin.ModelAdmin):  # type: ignore[type-arg]
    def known_names(self, request: HttpRequest) -> Iterable[str]:
        """Only those that the user may see."""
        return sorted({str(row) for row in self.get_queryset(request)})

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        found = super().get_changelist_instance(request)
        if (typed := found.query.strip()) and not found.result_count:
            near = [
                (found.get_query_string({SEARCH_VAR: name}, [PAGE_VAR]), names.visible(name))
                for name in nearest(typed, self.known_names(request))
                if name != typed  # Then it is a filter that hides it.
            ]
            if near:
                links = format_html_join(" or ", '<a href="{}">{}</a>', near)
                said = format_html("Nothing matches {}. Did you mean {}?", typed, links)
                self.message_user(request, said, messages.WARNING)
        return found
