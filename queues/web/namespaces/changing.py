"""Adding, editing and deleting a namespace."""

from functools import cache
from typing import Any

from django import forms
from django.http import HttpResponse

from queues import names
from queues.access import Permission
from queues.controls import namespaces
from queues.db.targets import Target
from queues.errors import Conflict, Forbidden, Invalid
from queues.reports import namespaces as reports
from queues.web.confirm import Step, confirm
from queues.web.forms import Form
from queues.web.layout import render_dialog
from queues.web.outcomes import Done, back_url
from queues.web.page import Page, action_view

SECTION = "Namespaces"


class SettingsForm(Form):
    description = forms.CharField(required=False, help_text="Optional. Shown in the list.")
    retention_days = forms.IntegerField(
        label="Retention, in days",
        initial=7,
        widget=forms.TextInput({"inputmode": "numeric", "autocomplete": "off"}),
        help_text="How long jobs that succeeded or were cancelled are kept. Failed jobs stay.",
    )

    def clean(self) -> None:
        given = self.cleaned_data
        try:
            namespaces.checked(given.get("description"), given.get("retention_days"))
        except Invalid as error:
            self.add_error(error.field, str(error))


class NewForm(SettingsForm):
    namespace = forms.CharField(
        label="Name",
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "off"}),
        help_text="Letters, digits, '.', '_' or '-'. It cannot be changed later.",
    )
    field_order = ("namespace",)


@action_view(Permission.MANAGE, anywhere=True)
def add(page: Page) -> HttpResponse:
    def describe() -> Step:
        template = "queues/namespaces/add.html"
        return Step("Add a namespace", "Add namespace", template, {}, seen=None)

    def act(data: dict[str, Any]) -> Done:
        try:
            added = namespaces.create_namespace(
                page.principal, data["namespace"], data["description"], data["retention_days"]
            )
        except Conflict as error:
            raise Invalid("namespace", str(error)) from None
        except Forbidden:
            raise Invalid(
                "namespace", "You may add only a namespace that your access names."
            ) from None
        # A whole new page, since the header lists the namespaces too.
        return Done(f"Added the namespace {added.name}.", go_to=page.url("queues:namespaces"))

    return confirm(page, describe, act, NewForm, section=SECTION)


@action_view(Permission.MANAGE)
def edit(page: Page) -> HttpResponse:
    post, stored = page.request.POST, reports.stored(page.principal, page.namespace)
    form = SettingsForm(post or None, initial=vars(stored))
    if "change" not in post and form.is_valid():
        return _confirm_edit(page, form)
    context = {"title": f"Edit {page.namespace}", "form": form, "back": back_url(page)}
    status = 400 if form.errors else 200
    return render_dialog(
        page, "queues/namespaces/edit.html", context, section=SECTION, status=status
    )


def _confirm_edit(page: Page, form: SettingsForm) -> HttpResponse:
    description, days = form.cleaned_data["description"], form.cleaned_data["retention_days"]

    def describe() -> Step:
        stored = reports.stored(page.principal, page.namespace)
        before, after = [stored.description, stored.retention_days], [description, days]
        shortens = days < stored.retention_days
        context = {
            "stored": stored,
            "description": description,
            "days": days,
            "shortens": shortens,
            "lost": cache(lambda: reports.jobs_older_than(page.principal, page.namespace, days)),
            "typed": form,
        }
        return Step(
            f"Change {page.namespace}",
            "Shorten retention" if shortens else "Change namespace" if after != before else "",
            "queues/namespaces/edit_review.html",
            context,
            seen=[before, after],
            typed_name=page.namespace if shortens else None,
        )

    def act(_: dict[str, Any]) -> Done:
        namespaces.update_namespace(page.principal, page.namespace, description, days)
        return Done(f"Changed the namespace {page.namespace}.")

    return confirm(page, describe, act, lock=Target(page.namespace), section=SECTION)


@action_view(Permission.MANAGE)
def delete(page: Page) -> HttpResponse:
    def describe() -> Step:
        contents = reports.contents(page.principal, page.namespace)
        is_default = page.namespace == names.DEFAULT_NAMESPACE
        return Step(
            f"Delete {page.namespace}",
            "" if is_default or contents.unfinished else "Delete namespace",
            "queues/namespaces/delete.html",
            {"contents": contents, "is_default": is_default},
            seen=[
                [contents.queues, contents.pauses, contents.windows, contents.schedules],
                [bool(some) for some in (contents.workers, contents.finished, contents.failed)],
            ],
            typed_name=page.namespace,
        )

    def act(_: dict[str, Any]) -> Done:
        namespaces.delete_namespace(page.principal, page.namespace)
        return Done(
            f"Deleted the namespace {page.namespace}.", go_to=page.path("queues:namespaces")
        )

    return confirm(page, describe, act, lock=Target(page.namespace), section=SECTION)
