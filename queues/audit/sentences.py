"""Audit entries in words, the same on a page and in a webhook message."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from queues import durations, names
from queues.limits import LIMITS, NARROW_LIMITS, TRIAL_SUCCESSES
from queues.models import AuditEntry
from queues.wording.actors import author, named
from queues.wording.parts import counted, some_of, target_name

REPAIRS = {
    "retry": "retrying",
    "edit": "editing and retrying",
    "run_now": "bringing forward",
    "cancel": "cancelling",
    "purge": "purging",
}


@dataclass(frozen=True)
class Sentence:
    """In parts, so that a page can link the target. It has no full stop, and no reason."""

    actor: str
    verb: str
    target: str = ""
    rest: str = ""  # Begins with its own space or punctuation.

    def __str__(self) -> str:
        return " ".join(filter(None, [self.actor, self.verb, self.target])) + self.rest


def sentence(entry: AuditEntry) -> Sentence:
    if write := WRITERS.get(entry.plain_action):
        return write(entry)
    # Written by a newer version of Deck that shares this database.
    return _on_target(entry, f"did {entry.action.replace('_', ' ')} on")


def _on_target(entry: AuditEntry, verb: str, rest: str = "") -> Sentence:
    return Sentence(author(entry), verb, target_name(entry), rest)


def _is_window(entry: AuditEntry) -> bool:
    return entry.subject.startswith(names.WINDOW_KEY_PREFIX)


def _key(entry: AuditEntry) -> str:
    return "" if entry.subject in ("", names.DEFAULT_KEY) else f" (key {entry.subject})"


def _length(pause: dict[str, Any] | None) -> str:
    seconds = (pause or {}).get("duration_seconds")
    return f" for {durations.exact(seconds)}" if seconds else " until resumed"


def _owner(entry: AuditEntry) -> str:
    """Of the pause that ended. Entries from release 0.1 have its name but not its type."""
    before = entry.before or {}
    if "paused_by_type" not in before and before.get("paused_by", entry.actor) == entry.actor:
        return author(entry)
    return named(before["paused_by"], before.get("paused_by_type"))


def _pause(entry: AuditEntry) -> Sentence:
    if _is_window(entry):
        target = target_name(entry)
        return Sentence("A maintenance window", "paused", target, _length(entry.after))
    return _on_target(entry, "paused", _length(entry.after) + _key(entry))


def _move_deadline(entry: AuditEntry) -> Sentence:
    left = durations.exact((entry.after or {}).get("duration_seconds") or 0)
    return _on_target(entry, "set the pause on", f" to end in {left}{_key(entry)}")


def _resume(entry: AuditEntry) -> Sentence:
    if _is_window(entry):
        return _on_target(entry, "ended the maintenance window on", " early")
    owner = _owner(entry)
    whose = "" if owner == author(entry) else f", paused by {owner}"
    return _on_target(entry, "resumed", whose + _key(entry))


def _expire(entry: AuditEntry) -> Sentence:
    target = target_name(entry)
    if _is_window(entry):
        return Sentence("", "The maintenance window on", target, " closed")
    owner = _owner(entry)
    return Sentence("", f"The pause by {owner} on", target, f" reached its deadline{_key(entry)}")


def _limits_in_words(entry: AuditEntry, limits: dict[str, Any]) -> dict[str, str]:
    declared = NARROW_LIMITS["group"] if entry.group else LIMITS
    words = {one.label.lower(): one.in_words(limits) for one in declared if one.name in limits}
    if "active" in limits:
        words["state"] = "active" if limits["active"] else "inactive"
    return words


def _changes(before: dict[str, str], after: dict[str, str]) -> str:
    moved = [label for label in after if after[label] != before.get(label)]
    return ": " + ", ".join(
        f"{label} from {before.get(label)} to {after[label]}" for label in moved
    )


def _set_limits(entry: AuditEntry) -> Sentence:
    changes = _changes(*(_limits_in_words(entry, one or {}) for one in (entry.before, entry.after)))
    return _on_target(entry, "changed the limits of", changes)


def _start_trial(entry: AuditEntry) -> Sentence:
    if queues := (entry.after or {}).get("queues"):
        return Sentence(author(entry), f"put {some_of(list(map(names.visible, queues)))} on trial")
    return _on_target(entry, "put", " on trial")


def _end_trial(entry: AuditEntry) -> Sentence:
    passed = f": {TRIAL_SUCCESSES} jobs succeeded" if (entry.after or {}).get("passed") else ""
    return _on_target(entry, "ended the trial of", passed)


def _build(verb: str, entry: AuditEntry) -> Sentence:
    build = f"build {entry.subject}" if entry.subject else "unversioned workers"
    return _on_target(entry, f"{verb} {build} on")


def _window(verb: str, entry: AuditEntry) -> Sentence:
    schedule = (entry.after or entry.before or {}).get("schedule")
    return _on_target(entry, f"{verb} a maintenance window on", f": {schedule}")


def _schedule(verb: str, entry: AuditEntry) -> Sentence:
    return _on_target(entry, f"{verb} the schedule of {names.visible(entry.subject)} in")


def _run_schedule(entry: AuditEntry) -> Sentence:
    job = f", as job {(entry.after or {}).get('job')}"
    return _on_target(entry, f"enqueued the recurring task {names.visible(entry.subject)} in", job)


def _update_namespace(entry: AuditEntry) -> Sentence:
    def words(fields: dict[str, Any]) -> dict[str, str]:
        return {
            "description": f"“{fields['description']}”",
            "retention": f"{fields['retention_days']}d",
        }

    changes = _changes(words(entry.before or {}), words(entry.after or {}))
    return Sentence(author(entry), f"changed the namespace {entry.namespace}", rest=changes)


def _role(access: dict[str, Any] | None) -> str:
    return f"the {(access or {}).get('role')} role in {_reach(access)}"


def _reach(access: dict[str, Any] | None) -> str:
    return ", ".join((access or {}).get("namespaces") or ["every namespace"])


def _grant(entry: AuditEntry, whom: str) -> Sentence:
    if (entry.after or {}).get("role"):
        return Sentence(author(entry), f"gave {whom} {_role(entry.after)}")
    if (entry.before or {}).get("role"):
        return Sentence(author(entry), f"removed the access of {whom}")
    whose = f"{whom}, who has no access,"
    return Sentence(author(entry), f"set the namespaces of {whose} to {_reach(entry.after)}")


def _jobs(verb: str, entry: AuditEntry) -> Sentence:
    after = entry.after or {}
    count = after.get("count", 1)
    jobs = f"job {entry.subject}" if count == 1 and entry.subject else counted(count, "job")
    rest = "".join(f", {after[key]:,} {key}" for key in ("skipped", "untouched") if after.get(key))
    return _on_target(entry, f"{verb} {jobs} in", rest)


def _repair(verb: str, entry: AuditEntry) -> Sentence:
    after = entry.after or {}
    doing = REPAIRS.get(after.get("action", ""), "repairing")
    return _on_target(entry, f"{verb} {doing} {counted(after.get('count', 0), 'job')} in")


def webhook_answer(entry: AuditEntry) -> str:
    answer = (entry.after or {}).get("answer")
    return f"it answered {answer}" if isinstance(answer, int) else f"it did not answer ({answer})"


def _give_up_webhook(entry: AuditEntry) -> Sentence:
    verb = f"gave up sending the {entry.subject.replace('_', ' ')} webhook for"
    return _on_target(entry, verb, f": {webhook_answer(entry)}")


WRITERS: dict[str, Callable[[AuditEntry], Sentence]] = {
    "pause": _pause,
    "move_deadline": _move_deadline,
    "resume": _resume,
    "expire": _expire,
    "set_limits": _set_limits,
    "deactivate": lambda e: _on_target(e, "deactivated"),
    "activate": lambda e: _on_target(e, "activated"),
    "start_trial": _start_trial,
    "end_trial": _end_trial,
    "remove_queue": lambda e: _on_target(e, "removed the queue"),
    "drain_build": lambda e: _build("began draining", e),
    "resume_build": lambda e: _build("resumed", e),
    "forget_worker": lambda e: Sentence(author(e), f"forgot the worker {e.subject}"),
    "forget_engine": lambda e: _on_target(e, f"forgot {e.subject} on"),
    "add_window": lambda e: _window("added", e),
    "remove_window": lambda e: _window("removed", e),
    "run_schedule": _run_schedule,
    "switch_off_schedule": lambda e: _schedule("switched off", e),
    "switch_on_schedule": lambda e: _schedule("switched on", e),
    "create_namespace": lambda e: Sentence(author(e), f"created the namespace {e.namespace}"),
    "update_namespace": _update_namespace,
    "delete_namespace": lambda e: Sentence(author(e), f"deleted the namespace {e.namespace}"),
    "add_user": lambda e: Sentence(author(e), f"added {e.subject}, with no access"),
    "grant": lambda e: _grant(e, e.subject),
    "grant_group": lambda e: _grant(e, f"the group {e.subject}"),
    "set_password": lambda e: Sentence(author(e), f"changed the password of {e.subject}"),
    "disable_password": lambda e: Sentence(author(e), f"disabled the password of {e.subject}"),
    "end_lockout": lambda e: Sentence(author(e), f"ended the lockout of {e.subject}"),
    "create_token": lambda e: Sentence(
        author(e), f"created the token {e.subject} with {_role(e.after)}"
    ),
    "revoke_token": lambda e: Sentence(author(e), f"revoked the token {e.subject}"),
    "retry": lambda e: _jobs("retried", e),
    "edit": lambda e: _jobs("edited and retried", e),
    "run_now": lambda e: _jobs("brought forward", e),
    "cancel": lambda e: _jobs("cancelled", e),
    "purge": lambda e: _jobs("purged", e),
    "start_repair": lambda e: _repair("began", e),
    "stop_repair": lambda e: _repair("stopped short of", e),
    "give_up_webhook": _give_up_webhook,
}
