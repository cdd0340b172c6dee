"""Pause and resume. Once `pause` returns, no claim on the target commits until it ends."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from queues import audit, conf, durations, names
from queues.access import SYSTEM, Principal
from queues.audit.pause_records import catch_up, describe, end
from queues.controls import changes, trials
from queues.controls.limits import set_limits
from queues.db.queries import rows
from queues.db.targets import Target
from queues.dispatch import holds, wakeups
from queues.errors import Changed, Conflict, Invalid
from queues.limits import ByField
from queues.models import Pause
from queues.wording.actors import actor_name
from queues.wording.parts import key_in_words, some_of, target_name

LIVE_NARROW = "SELECT count(*) FROM deck_holds(%s) WHERE namespace = %s AND scope IS NULL"


class Outcome(StrEnum):
    PAUSED = "paused"
    ALREADY_PAUSED = "already_paused"
    DEADLINE_MOVED = "deadline_moved"
    RESUMED = "resumed"
    NOT_PAUSED = "not_paused"


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    target: Target
    key: str
    pause: Pause | None  # The one made, moved, found or ended.
    holds: list[holds.Hold]  # All that hold the target now.
    at: datetime
    # After a namespace's resume: the queues, tasks and groups that have holds of their own.
    held_apart: list[str] = field(default_factory=list)
    limits_message: str = ""  # Of a resume that changed limits too, or left a trial.

    @property
    def changed(self) -> bool:
        return self.outcome not in (Outcome.ALREADY_PAUSED, Outcome.NOT_PAUSED)

    @property
    def _except(self) -> str:
        if not self.held_apart:
            return ""
        verb = "stays" if len(self.held_apart) == 1 else "stay"
        return f" except {some_of(self.held_apart)}, which {verb} held"

    @property
    def message(self) -> str:
        """Says that a pause is set. Whether work has stopped is for its progress to say."""
        name = target_name(self.target)
        on = "".join([f"on {name}", *key_in_words(self.key)])
        if self.pause is None:
            if keys := sorted({h.key for h in self.holds if h.is_on(self.target) and h.key}):
                under = f"under the key {some_of(keys)}, not {self.key}"
                return f"Nothing changed: the pause on {name} is {under}."
            return f"Nothing changed: there is no pause {on}."
        seconds = self.pause.duration_seconds
        match self.outcome:
            case Outcome.ALREADY_PAUSED:
                owner = actor_name(self.pause.paused_by)
                return f"Nothing changed: {owner} has already set a pause {on}, until resumed."
            case Outcome.DEADLINE_MOVED:
                return f"The pause {on} now ends in {durations.exact(seconds or 0)}."
            case Outcome.RESUMED:
                said = f"Lifted the pause {on}" if self.holds else f"Resumed {name}{self._except}"
                return f"{said}. {self.limits_message}".strip()
        if self.pause.moved_by:
            return f"The pause {on} now lasts until resumed."
        length = f"for {durations.exact(seconds)}" if seconds else "until resumed"
        return f"Pause set {on}, {length}."


def checked_terms(key: str, reason: str, seconds: int | None) -> tuple[str, str]:
    """A new pause's key and reason, as they are stored."""
    key, reason = names.key(key), names.reason(reason)
    if seconds is not None and not 1 <= seconds <= conf.LONGEST_PAUSE:
        raise Invalid("duration", "A timed pause lasts from 1 second to 30 days.")
    if key.startswith(names.WINDOW_KEY_PREFIX):
        raise Invalid("key", f"Keys that start with {names.WINDOW_KEY_PREFIX!r} belong to windows.")
    return key, reason


def pause(
    principal: Principal,
    target: Target,
    *,
    seconds: int | None = None,
    reason: str = "",
    key: str = names.DEFAULT_KEY,
    version: str | None = None,
) -> Result:
    """Hold the target for `seconds`, or until resumed.

    Raises `Changed` if the hold `version` is given, and is no longer live.
    """
    key, reason = checked_terms(key, reason, seconds)
    with changes.locked(principal, target) as at:
        current = next(iter(_live(target, key, at, version)), None)
        if current and current.deadline is None:
            return Result(Outcome.ALREADY_PAUSED, target, key, current, holds.on(target, at), at)

        before = describe(current) if current else None
        deadline = at + timedelta(seconds=seconds) if seconds else None
        outcome, action = Outcome.PAUSED, audit.Action.PAUSE
        if current:
            if deadline:
                outcome, action = Outcome.DEADLINE_MOVED, audit.Action.MOVE_DEADLINE
            move_deadline(current, principal, deadline, seconds, reason)
            current.save()
        else:
            if not principal.is_actor(SYSTEM.actor):  # Nobody is there to hear a breaker refused.
                _require_room(target, at)
            changes.keep_listed(target)
            current = Pause.objects.create(
                namespace=target.namespace,
                queue=target.queue,
                task=target.task,
                group=target.group,
                key=key,
                reason=reason,
                paused_at=at,
                paused_by=principal.actor,
                deadline=deadline,
                duration_seconds=seconds,
            )
        after = describe(current)
        audit.record(
            principal, action, target, at, subject=key, before=before, after=after, reason=reason
        )
        wakeups.wake(target)
        return Result(outcome, target, key, current, holds.on(target, at), at)


def resume(
    principal: Principal,
    target: Target,
    *,
    key: str = names.DEFAULT_KEY,
    reason: str = "",
    limits: ByField | None = None,
    trial: bool | None = None,
    version: str | None = None,
) -> Result:
    """End the target's pause with this key, and no other. `limits` apply in the same commit.

    So does `trial`: true puts the target on trial, false ends its trial, and None leaves that.
    """
    key, reason = names.key(key), names.reason(reason)
    with changes.locked(principal, target) as at:
        # Several only where occurrences of one window overlap.
        ended = _live(target, key, at, version)
        if not ended:
            return Result(Outcome.NOT_PAUSED, target, key, None, holds.on(target, at), at)
        if trial:
            trials.check(target)
        limited = set_limits(principal, target, limits, reason=reason) if limits else None
        for current in ended:
            end(current, principal, at)
            left = holds.within(target, at)
            audit.record(
                principal,
                audit.Action.RESUME,
                target,
                at,
                subject=key,
                before=describe(current),
                reason=reason,
                left=left,
            )
        wakeups.wake(target)
        whole = [hold for hold in left if hold.on_namespace or hold.is_on(target)]
        apart = sorted({target_name(hold) for hold in left if hold not in whole})
        said = limited.message if limited and limited.changed else ""
        said = f"{said} {trials.choose(principal, target, at, trial)}".strip()
        return Result(Outcome.RESUMED, target, key, ended[-1], whole, at, apart, said)


def _live(target: Target, key: str, at: datetime, version: str | None) -> list[Pause]:
    live = [found for found in catch_up(target, at) if found.key == key]
    if version is not None and version not in {h.version for h in holds.on(target, at)}:
        raise Changed
    return live


def _require_room(target: Target, at: datetime) -> None:
    if target.is_narrow and rows(LIVE_NARROW, [at, target.namespace])[0][0] >= conf.MOST_NARROW:
        raise Conflict(
            f"A namespace can have at most {conf.MOST_NARROW:,} pauses on tasks and groups. "
            "Resume some, or pause the queue."
        )


def move_deadline(
    pause: Pause, principal: Principal, deadline: datetime | None, seconds: int | None, reason: str
) -> None:
    """The caller saves it. Nobody's words are shown under another's name."""
    pause.deadline, pause.duration_seconds = deadline, seconds
    if not principal.is_actor(pause.moved_by):
        pause.moved_reason = ""
    pause.moved_by = principal.actor
    if principal.is_actor(pause.paused_by):
        pause.reason = reason or pause.reason
    elif reason:
        pause.moved_reason = reason
