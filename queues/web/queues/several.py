"""Pausing or resuming the queues that were ticked, or all that a filter matched."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import unquote_plus

from django.core import signing
from django.http import HttpResponse

from queues import names
from queues.controls import several
from queues.db.targets import Target
from queues.dispatch import gates
from queues.dispatch.holds import Hold
from queues.errors import Invalid
from queues.reports.queue_state import QueueState
from queues.web.confirm import Step, confirm
from queues.web.outcomes import Done
from queues.web.page import Page, action_view
from queues.web.queues.limit_forms import TrialForm
from queues.web.queues.listing import Choice
from queues.web.queues.pause import PauseForm
from queues.wording.figures import total
from queues.wording.parts import counted
from queues.wording.trials import RULES

MOST_DESCRIBED = 5
SALT = "queues.web.several"


@action_view()
def pause_several(page: Page) -> HttpResponse:
    chosen = _chosen(page)

    def describe() -> Step:
        found = _holds_on(page, chosen)
        current = [hold for hold in found if hold.queue and hold.key == names.DEFAULT_KEY]
        open_ended = sum(hold.deadline is None for hold in current)
        gated = gates.engines_among(page.namespace, chosen)
        context = {
            "timed": len(current) - open_ended,
            "open_ended": open_ended,
            "gated": gated,
            **_shared(page, chosen, current),
            "listed": chosen,
        }
        title = f"Pause {counted(len(chosen), 'queue')}"
        verb = title if open_ended < len(chosen) else ""
        seen = [chosen, [hold.version for hold in current], sorted(gated)]
        return Step(title, verb, "queues/controls/pause_several.html", context, seen=seen)

    def act(data: dict[str, Any]) -> Done:
        result = several.pause_queues(
            page.principal, page.namespace, chosen, seconds=data["duration"], reason=data["reason"]
        )
        return Done(result.message, result.changed)

    return confirm(page, describe, act, PauseForm, lock=Target(page.namespace))


@action_view()
def resume_several(page: Page) -> HttpResponse:
    chosen = _chosen(page)

    def describe() -> Step:
        found = _holds_on(page, chosen)
        key = _key_to_lift(found)
        lifted = [hold for hold in found if hold.queue and hold.key == key]
        left = [hold for hold in found if not (hold.queue and hold.key == key)]
        freed = {hold.queue or "" for hold in lifted}
        context = {
            "lifted": len(lifted),
            "trial": {"offered": True, "several": True, "rules": RULES},
            "untouched": len(chosen) - len(lifted),
            "still_held": len({name for hold in left for name in hold.covered(freed)}),
            "released": lambda: total([q.waiting for q in _states(page, sorted(freed))]),
            **_shared(page, chosen, lifted),
            "listed": sorted(freed) or chosen,
        }
        some = f"{len(lifted):,} of " if 0 < len(lifted) < len(chosen) else ""
        verb = f"Resume {counted(len(lifted), 'queue')}"
        if context["still_held"]:
            verb = f"Lift {counted(len(lifted), 'pause')}"
        return Step(
            f"Resume {some}{counted(len(chosen), 'queue')}",
            verb if lifted else "",
            "queues/controls/resume_several.html",
            context,
            seen=[chosen, key, [hold.version for hold in found]],
        )

    def act(data: dict[str, Any]) -> Done:
        key = _key_to_lift(_holds_on(page, chosen))
        result = several.resume_queues(
            page.principal,
            page.namespace,
            chosen,
            key=key,
            reason=data["reason"],
            trial=data["trial"] or None,
        )
        return Done(result.message, result.changed)

    return confirm(page, describe, act, TrialForm, lock=Target(page.namespace))


def _chosen(page: Page) -> list[str]:
    """The step carries its names, so a queue that comes to match the filter later is not taken."""
    post = page.request.POST
    if carried := post.get("chosen"):
        try:
            return list(signing.Signer(salt=SALT).unsign_object(carried))
        except signing.BadSignature:
            raise Invalid("queues", "This form is no longer valid. Choose again.") from None
    chosen = [unquote_plus(name) for value in post.getlist("ticked") for name in value.split()]
    if "matching" in post:
        matching = Choice.of(page).matching(page.overview.queues, page.findings)
        chosen = [queue.name for queue in matching]
    if not chosen:
        raise Invalid("queues", "No queue is ticked. Tick some, or all that match a filter.")
    return several.checked(chosen)


def _holds_on(page: Page, chosen: list[str]) -> list[Hold]:
    wanted = set(chosen)
    return [h for h in page.holds.live if h.namespace == page.namespace and h.covered(wanted)]


def _key_to_lift(found: list[Hold]) -> str:
    """The default one. If none of the queues has that, the commonest that a script used."""
    keys = Counter(hold.key or "" for hold in found if hold.queue and hold.kind == "pause")
    return names.DEFAULT_KEY if names.DEFAULT_KEY in keys or not keys else keys.most_common()[0][0]


def _states(page: Page, chosen: list[str]) -> list[QueueState]:
    wanted = set(chosen)
    return [queue for queue in page.overview_with(chosen).queues if queue.name in wanted]


def _shared(page: Page, chosen: list[str], affected: list[Hold]) -> dict[str, Any]:
    """Claims wait while a step is confirmed, so what is only shown is left to be called."""
    queues: Callable[[], list[QueueState]] = cache(lambda: _states(page, chosen))
    together: dict[object, list[Hold]] = {}
    for hold in affected:
        together.setdefault((hold.since, hold.deadline), []).append(hold)
    groups = list(together.values())
    return {
        "carried": lambda: signing.Signer(salt=SALT).sign_object(chosen, compress=True),
        "groups": groups[:MOST_DESCRIBED],
        "more_pauses": sum(map(len, groups[MOST_DESCRIBED:])),
        "running": lambda: total([queue.running for queue in queues()]),
        "waiting": lambda: total([queue.waiting for queue in queues()]),
        "without_gate": lambda: {e for queue in queues() for e in queue.engines_without_gate},
    }
