"""What surrounds every page: navigation, the namespace switcher and the banners."""

from contextlib import suppress
from typing import Any

from django.contrib import admin
from django.contrib.admin.exceptions import NotRegistered
from django.contrib.auth import get_user_model
from django.http import HttpResponse
from django.shortcuts import render as render_template
from django.urls import NoReverseMatch
from django_htmx.middleware import HtmxDetails

from queues import conf
from queues.access import Permission
from queues.reports.banners import banners
from queues.web.page import Page, in_dialog, page_view

SECTIONS = (
    ("Queues", "queues:overview", Permission.VIEW),
    ("Jobs", "queues:jobs", Permission.VIEW),
    ("Failures", "queues:failures", Permission.VIEW),
    ("Workers", "queues:workers", Permission.VIEW),
    ("Schedules", "queues:schedules", Permission.VIEW),
    ("Windows", "queues:windows", Permission.VIEW),
    ("Activity", "queues:activity", Permission.INSPECT),
)
# These are in the menu "More", under a heading. The others are always in sight.
GROUPS = {"Schedules": "Planned", "Windows": "Planned", "Activity": "History", "Audit": "History"}


def render(
    page: Page,
    template: str,
    context: dict[str, Any] | None = None,
    *,
    section: str = "Queues",
    live: bool = False,
    status: int = 200,
) -> HttpResponse:
    """A whole page. With `live` the view runs again every 2 s; without, only the banners do."""
    request = page.request
    shown = banners(
        page.principal, page.holds, page.namespace, page.overview_with, lambda: page.narrow
    )
    frame = {
        "page": page,
        "may": page.may,
        "now": shown.at,
        "banners": shown,
        "presets": conf.pause_durations(),
        "environment": conf.environment(),
        "refreshing": bool(HtmxDetails(request)),
        "refresh_url": request.get_full_path() if live else page.url("queues:banners"),
    }
    if not frame["refreshing"]:
        frame |= _navigation(page, section)
    return render_template(request, template, frame | (context or {}), status=status)


def render_dialog(
    page: Page,
    template: str,
    context: dict[str, Any],
    *,
    section: str = "Queues",
    status: int = 200,
) -> HttpResponse:
    """A template that extends `queues/dialog.html`: a dialog for htmx, else a whole page."""
    if not in_dialog(page.request):
        context = {"surround": "queues/dialog_page.html", **context}
        return render(page, template, context, section=section, status=status)
    context = {"surround": "queues/parts/dialog.html", "page": page, "may": page.may, **context}
    return render_template(page.request, template, context, status=status)


@page_view()
def only_banners(page: Page) -> HttpResponse:
    return render(page, "queues/base.html")


def _navigation(page: Page, section: str) -> dict[str, Any]:
    links = []
    home = page.path("queues:overview")
    for label, name, permission in SECTIONS:
        if page.may[permission]:
            links.append((label, page.url(name)))
            home = page.path(name) if label == section else home
    admin_links = []
    # A host project need not have the admin.
    if page.may[Permission.INSPECT] and getattr(page.request.user, "is_staff", False):
        with suppress(NoReverseMatch):
            links.append(("Audit", page.url("admin:queues_auditentry_changelist")))
            if page.principal.may(Permission.MANAGE, None) and (users := _users_url(page)):
                admin_links.append(("Users", users))
            if page.may[Permission.MANAGE]:
                admin_links.append(("Tokens", page.path("admin:queues_token_changelist")))
            if page.principal.may(Permission.MANAGE, None):  # Last: the stand-alone site has none.
                groups = page.path("admin:queues_groupbinding_changelist")
                admin_links.append(("Group roles", groups))
    return {
        "links": links,
        "in_sight": [link for link in links if link[0] not in GROUPS],
        "more": [(GROUPS[label], label, url) for label, url in links if label in GROUPS],
        "in_more": section in GROUPS,
        "admin_links": admin_links,
        "section": section,
        "section_path": home,
    }


def _users_url(page: Page) -> str | None:
    """None unless the admin lists users, and would let this person see them."""
    model = get_user_model()
    with suppress(NoReverseMatch, NotRegistered):
        url = page.path(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        if admin.site.get_model_admin(model).has_view_or_change_permission(page.request):
            return url
    return None
