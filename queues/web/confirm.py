"""The confirm step. A change runs only for a form that carries a signed record of what was seen.

The record is checked here; the control checks, under its lock, that it is still true.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from queues.errors import Busy, Changed, Invalid
from queues.web.forms import Form
from queues.web.layout import render_dialog
from queues.web.page import Page, in_dialog

GOOD_FOR = timedelta(hours=1)
CHANGED = (
    "The controls changed after you opened this, so nothing was done. "
    "This is how they stand now: check, and decide again."
)
EXPIRED = "This confirmation is no longer valid, so nothing was done. Check, and confirm again."


@dataclass(frozen=True)
class Step:
    """What the operator is asked to agree to."""

    title: str
    verb: str  # On the button. Empty when there is nothing left to confirm.
    template: str  # Extends queues/confirm.html.
    context: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)  # Signed, and handed back to `act`.
    initial: dict[str, Any] = field(default_factory=dict)  # For the form.
    typed_name: str | None = None  # Marks the action as irreversible.


@dataclass(frozen=True)
class Done:
    message: str
    changed: bool = True
    go_to: str | None = None  # Otherwise the operator stays where they were.


def confirm(
    page: Page,
    describe: Callable[[], Step],
    act: Callable[[dict[str, Any], dict[str, Any]], Done],
    form_class: Callable[..., forms.Form] = Form,
    *,
    section: str = "Queues",
) -> HttpResponse:
    """Show `describe()`; when its form comes back, call `act(record, cleaned_data)`.

    A POST with no record, such as a list of ticked rows, only shows the step.
    """
    post = page.request.POST
    form, notice, name_error, status = None, "", "", 200
    if "confirmed" in post:
        form, status = form_class(post), 400
        try:
            record, name = signing.loads(post["confirmed"], salt=_salt(page), max_age=GOOD_FOR)
            if name is not None and post.get("typed_name", "").split() != name.split():
                name_error = "That is not the name. Type it exactly as shown."
            elif form.is_valid():
                return done(page, act(record, form.cleaned_data))
        except signing.BadSignature:
            notice = EXPIRED
        except Invalid as error:
            form.add_error(error.field if error.field in form.fields else None, str(error))
        except Changed:
            notice, status = CHANGED, 409
        except Busy as error:
            notice, status = str(error), 503

    step = describe()
    signed = signing.dumps([step.record, step.typed_name], salt=_salt(page), compress=True)
    context = {
        **step.context,
        "step": step,
        "title": step.title,
        "form": form_class(initial=step.initial) if form is None else form,
        "confirmed": signed if step.verb else "",
        "notice": notice,
        "name_error": name_error,
        "back": back_url(page),
    }
    return render_dialog(page, step.template, context, section=section, status=status)


def done(page: Page, outcome: Done) -> HttpResponse:
    """Close the dialog, or go back, and say what happened."""
    if in_dialog(page.request) and not outcome.go_to:
        detail = {
            "message": outcome.message,
            "changed": outcome.changed,
            "row": page.target.queue and page.url("queues:queue", queue=page.target.queue),
        }
        return trigger_client_event(HttpResponse(status=204), "deck:done", detail)
    level = messages.SUCCESS if outcome.changed else messages.WARNING
    messages.add_message(page.request, level, outcome.message)
    redirect = HttpResponseClientRedirect if in_dialog(page.request) else HttpResponseRedirect
    return redirect(outcome.go_to or back_url(page))


def back_url(page: Page) -> str:
    """The page that the operator came from."""
    request = page.request
    url = request.POST.get("back") or request.GET.get("back") or request.headers.get("Referer", "")
    ours = url_has_allowed_host_and_scheme(url, request.get_host(), request.is_secure())
    return url if ours and url.isprintable() and len(url) < 8000 else page.url("queues:overview")


def _salt(page: Page) -> str:
    """A record is good only for the person, the action and the target that it was shown for."""
    return f"queues.confirm {page.principal.id} {page.request.get_full_path()}"
