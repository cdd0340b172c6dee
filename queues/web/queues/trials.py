"""Choosing a trial in a resume's step, and ending one."""

from dataclasses import replace
from typing import Any

from django.http import HttpResponse

from queues.controls import trials
from queues.db.targets import Target
from queues.errors import Invalid
from queues.reports.trials import TrialState
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.outcomes import Done
from queues.web.page import Page, action_view
from queues.wording.parts import target_name
from queues.wording.trials import RULES


def trial_of(page: Page, target: Target) -> TrialState | None:
    return next((trial for trial in page.trials if trial.target == target), None)


def offered_in(step: Step, page: Page, target: Target) -> Step:
    """The resume's step with its option, which is ticked for a target that has a trial."""
    has_one = trial_of(page, target) is not None
    offer = {"offered": trials.is_possible(target), "has_one": has_one, "rules": RULES}
    return replace(
        step,
        context=step.context | {"trial": offer | {"whole": target.is_namespace}},
        seen=[step.seen, offer],
        initial=step.initial | {"trial": has_one},
    )


@action_view()
def end_trial(page: Page) -> HttpResponse:
    if (target := page.controlled).is_namespace:
        raise Invalid("queue", "Name the queue, task or group that is on trial.")

    def describe() -> Step:
        trial = trial_of(page, target)
        return Step(
            f"End the trial of {target_name(target)}",
            "End trial" if trial else "",
            "queues/trials/end.html",
            {"trial": trial},
            seen=trial and [trial.since.isoformat(), trial.held],
        )

    def act(data: dict[str, Any]) -> Done:
        result = trials.end_trial(page.principal, target, reason=data["reason"])
        return Done(result.message, result.changed)

    return confirm(page, describe, act, ReasonForm, lock=target)
