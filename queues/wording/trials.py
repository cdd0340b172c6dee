"""A trial in words: `task shop.bill is on trial, one job at a time: 1 of 3 successes so far`."""

from queues import durations
from queues.limits import TRIAL_SUCCESSES
from queues.wording.parts import Targeted, target_name

RULES = f"one job at a time until {TRIAL_SUCCESSES} succeed, and a failure pauses it again"


def sentence(target: Targeted, successes: int, pause_seconds: int, *, held: bool) -> str:
    so_far = f"{successes} of {TRIAL_SUCCESSES} successes so far"
    state = "will be on trial once it is no longer held" if held else "is on trial"
    return (
        f"{target_name(target)} {state}: one job at a time, {so_far}. "
        f"A failure pauses it for {durations.exact(pause_seconds)}."
    )
