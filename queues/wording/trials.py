"""A trial in words: `Task shop.bill is on trial: one job at a time, 1 of 3 successes so far`."""

from queues import durations, names
from queues.limits import TRIAL_SUCCESSES
from queues.wording.parts import Name, Targeted

RULES = f"one job at a time until {TRIAL_SUCCESSES} succeed, and a failure pauses it again"


def heading(target: Targeted, *, held: bool) -> list[str]:
    kind = "Task " if target.task else "Group " if target.group else ""
    name = Name(names.visible(target.queue or target.task or target.group or ""))
    return [kind, name, " will resume on trial" if held else " is on trial"]


def terms(successes: int, pause_seconds: int, *, held: bool) -> str:
    """To follow the heading."""
    progress = f", {successes} of {TRIAL_SUCCESSES} successes so far"
    if held and not successes:
        progress = f" until {TRIAL_SUCCESSES} succeed"
    length = durations.exact(pause_seconds)
    return f": one job at a time{progress}. A failure pauses it for {length}."
