"""Carries out a page's change once, however often it is sent, and says what happened."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from queues.controls import confirmations
from queues.web.page import Page, in_dialog

NOT_TYPED = {"back", "confirmed", "csrfmiddlewaretoken"}


@dataclass(frozen=True)
class Done:
    message: str
    changed: bool = True
    go_to: str | None = None  # Otherwise the operator stays where they were.


def once(page: Page, act: Callable[[], Done]) -> Done:
    """Run `act` in a transaction, unless this person has already sent this form."""
    post = page.request.POST
    key = digest([page.principal.id, page.request.get_full_path(), post.get("confirmed")])
    values = digest(sorted(item for item in post.lists() if item[0] not in NOT_TYPED))
    first, same = confirmations.once(key, values, lambda: asdict(act()))
    outcome = Done(**first)
    if same:
        return outcome
    said = (
        "You had already confirmed this with other values, so these were not used. The result was"
    )
    return replace(outcome, message=f"{said}: {outcome.message}", changed=False)


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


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
