"""A hold in words: `mail paused by on-call 3m ago; ends in 12m of 15m`.

The hold's own reason is left out, since each entrance has its own way to quote what people wrote.
"""

from collections.abc import Sequence

from django.utils.text import Truncator

from queues import durations, names
from queues.dispatch.holds import Hold
from queues.wording.actors import actor_name
from queues.wording.parts import Name, QueueName, ago, countdown, key_in_words

MOST_LISTED = 3
LONGEST_QUOTE = 200


def heading(hold: Hold, stopped: bool = True) -> list[str]:
    """What is held. Without `stopped`, a worker may yet start a job there."""
    verb = " deactivated" if hold.kind == "inactive" else " paused" if stopped else " pausing"
    if narrow := hold.task or hold.group:
        return ["Task " if hold.task else "Group ", QueueName(names.visible(narrow)), verb]
    if hold.queue is None:
        return ["All queues in ", Name(hold.namespace), verb]
    return [QueueName(names.visible(hold.queue)), verb]


def terms(hold: Hold) -> list[str]:
    """Who set it, when, and until when."""
    since = ago(hold.since, hold.at)
    if hold.kind == "window":
        parts = ["for a maintenance window that opened ", since]
    else:
        parts = [f"by {actor_name(hold.actor)} ", since, *key_in_words(hold.key)]
    if hold.kind == "inactive":
        return [*parts, "; inactive until someone activates it"]
    if hold.deadline is None:
        parts.append("; will not resume by itself")
    else:
        length = durations.exact(hold.duration_seconds or 0)
        parts += ["; ends in ", countdown(hold.deadline, hold.at), f" of {length}"]
    if hold.moved_by and hold.moved_by != hold.actor:
        parts.append(f", set by {actor_name(hold.moved_by)}")
        if quote := " ".join(hold.moved_reason.split()):
            parts.append(f", who added “{Truncator(quote).chars(LONGEST_QUOTE)}”")
    return parts


def reason_author(hold: Hold) -> str:
    """To lead the hold's own reason, where the sentence has just quoted somebody else."""
    return f"{actor_name(hold.actor)}: " if hold.moved_reason else ""


def sentence(hold: Hold, stopped: bool = True) -> str:
    """As plain text, with no full stop."""
    return "".join([*heading(hold, stopped), " ", *terms(hold)])


def still_held(left: Sequence[Hold]) -> str:
    """To follow the news that a hold was lifted, with a leading space. Empty if none is left."""
    said = [sentence(hold) for hold in left[:MOST_LISTED]]
    if more := len(left[MOST_LISTED:]):
        said.append(f"And {more:,} more")
    return f" Still held: {'. '.join(said)}." if said else ""
