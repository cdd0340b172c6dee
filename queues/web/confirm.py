"""The confirm step. A change runs only if the step would still say what the operator saw."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django import forms
from django.core import signing
from django.http import HttpResponse

from queues import names
from queues.db.targets import Target
from queues.errors import Busy, Changed, Conflict, Invalid
from queues.web.forms import Form
from queues.web.layout import render_dialog
from queues.web.outcomes import Done, back_url, digest, done, once
from queues.web.page import Page

GOOD_FOR = timedelta(hours=1)
CHANGED = (
    "Something changed after you opened this, so nothing was done. "
    "This is how it stands now: check, and decide again."
)
EXPIRED = "This confirmation is no longer valid, so nothing was done. Check, and confirm again."


@dataclass(frozen=True)
class Step:
    """What the operator is asked to agree to."""

    title: str
    verb: str  # On the button. Empty when there is nothing left to confirm.
    template: str  # Extends queues/confirm.html.
    context: dict[str, Any]
    # The state that its words depend on, as plain values in a fixed order. Leave out counts of
    # jobs, which never stand still.
    seen: object = field(kw_only=True)
    initial: dict[str, Any] = field(default_factory=dict, kw_only=True)  # For the form.
    typed_name: str | None = field(default=None, kw_only=True)  # Marks it as irreversible.

    @property
    def state(self) -> str:
        return digest([self.verb, self.typed_name, self.seen])


class _NotFilledIn(Exception):
    pass


def confirm(
    page: Page,
    describe: Callable[[], Step],
    act: Callable[[dict[str, Any]], Done],
    form_class: Callable[..., forms.Form] = Form,
    *,
    lock: Target | None = None,
    section: str = "Queues",
) -> HttpResponse:
    """Show `describe()`. When its form comes back, describe it again, then call `act(cleaned)`.

    Both happen in one transaction, after taking `lock`: give the target whose controls it changes.
    A POST with no confirmation, such as an earlier form's, only shows the step.
    """
    post, confirming = page.request.POST, "confirmed" in page.request.POST
    refusal: Invalid | Conflict | Busy | None = None
    notice, status = "", 400 if confirming else 200

    def check_and_act() -> Done:
        if lock:
            lock.lock()
        page.read_again()
        if (step := describe()).state != shown:
            raise Changed
        if not (form := form_class(post, initial=step.initial)).is_valid() or _wrong_name(
            page, step
        ):
            raise _NotFilledIn
        return act(form.cleaned_data)

    if shown := _shown(page):
        try:
            return done(page, once(page, check_and_act))
        except _NotFilledIn:
            pass
        except (Invalid, Conflict, Busy) as error:
            refusal = error
        page.read_again()

    step = describe()
    if confirming:
        form = form_class(post, initial=step.initial)
    else:
        form = form_class(initial=step.initial | {"reason": post.get("reason")})
    # Whatever else was wrong: a new signature must never cover a change unannounced.
    if confirming and not shown:
        notice = EXPIRED
    elif isinstance(refusal, Changed) or (shown and shown != step.state):
        notice, status = CHANGED, 409
    elif isinstance(refusal, Invalid):
        form.add_error(refusal.field if refusal.field in form.fields else None, str(refusal))
    elif refusal:
        notice, status = str(refusal), 503 if isinstance(refusal, Busy) else 409

    # The random part tells a repeat of this form from the same step opened again.
    signed = signing.dumps([step.state, secrets.token_hex(8)], salt=_salt(page))
    context = {
        **step.context,
        "step": step,
        "title": step.title,
        "form": form,
        "confirmed": signed if step.verb else "",
        "notice": notice,
        "wrong_name": confirming and _wrong_name(page, step),
        "back": back_url(page),
    }
    return render_dialog(page, step.template, context, section=section, status=status)


def _shown(page: Page) -> str | None:
    """The state that the form was signed for. None if it has no valid signature."""
    signed = page.request.POST.get("confirmed", "")
    try:
        return str(signing.loads(signed, salt=_salt(page), max_age=GOOD_FOR)[0])
    except signing.BadSignature:
        return None


def _wrong_name(page: Page, step: Step) -> bool:
    typed = page.request.POST.get("typed_name", "")
    return step.typed_name is not None and not names.is_typed(step.typed_name, typed)


def _salt(page: Page) -> str:
    """A signature is good only for the person, the action and the target that it was made for."""
    return f"queues.confirm {page.principal.id} {page.request.get_full_path()}"
