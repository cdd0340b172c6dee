"""Pause or resume several queues of a namespace: all of them, or none.

It takes the namespace's lock, as Pause all does. That is one lock however many queues there are,
and the first that every claim and control takes, so it cannot deadlock with them.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from queues import durations, names
from queues.access import Principal
from queues.audit import Action
from queues.audit.many_pauses import catch_up_queues, end_all
from queues.audit.pause_records import describe
from queues.audit.several import Change, record_each
from queues.controls import changes, trials
from queues.controls.pauses import Outcome, checked_terms, move_deadline
from queues.db.queries import rows, to_json
from queues.db.targets import Target, create_rows
from queues.dispatch import holds, wakeups
from queues.errors import Invalid
from queues.models import Pause
from queues.wording.parts import counted, key_in_words, some_of

MOST_QUEUES = 20_000

# Raw, because claims wait meanwhile, and the ORM takes seconds over 10,000 rows.
ADD = """
    INSERT INTO dw_task_queue_pauses (
        namespace, queue, key, reason, paused_at, paused_by, deadline, duration_seconds, settled
    )
    SELECT %(namespace)s, queue, %(key)s, %(reason)s, %(paused_at)s, %(paused_by)s, %(deadline)s,
        %(duration_seconds)s, true
    FROM json_array_elements_text(%(queues)s) queue
"""
MOVE = """
    UPDATE dw_task_queue_pauses SET deadline = %s, duration_seconds = %s, moved_by = %s,
        reason = one ->> 1, moved_reason = one ->> 2
    FROM json_array_elements(%s) one WHERE id = (one ->> 0)::bigint
"""


@dataclass(frozen=True)
class Result:
    outcomes: dict[str, Outcome]  # By queue, in the order of their names.
    key: str
    seconds: int | None
    holds: list[holds.Hold]  # All that hold any of them now.
    at: datetime
    trials_message: str = ""

    def having(self, *wanted: Outcome) -> list[str]:
        return [queue for queue, outcome in self.outcomes.items() if outcome in wanted]

    @property
    def changed(self) -> bool:
        return bool(self.having(Outcome.PAUSED, Outcome.DEADLINE_MOVED, Outcome.RESUMED))

    @property
    def message(self) -> str:
        """Says that pauses are set. Whether work has stopped is for their progress to say."""
        key, span = "".join(key_in_words(self.key)), durations.exact(self.seconds or 0)
        held = {name for hold in self.holds for name in hold.covered(self.outcomes)}
        lifted = self.having(Outcome.RESUMED)
        length = f"for {span}" if self.seconds else "until resumed"
        sentences = (
            ("Pause set on ", self.having(Outcome.PAUSED), f"{key}, {length}"),
            ("The pause on ", self.having(Outcome.DEADLINE_MOVED), f"{key} now ends in {span}"),
            ("Already paused until resumed: ", self.having(Outcome.ALREADY_PAUSED), ""),
            ("Resumed ", [name for name in lifted if name not in held], ""),
            ("Lifted the pause on ", [name for name in lifted if name in held], key),
            ("There was no pause on ", self.having(Outcome.NOT_PAUSED), key),
            ("Still held: ", sorted(held.difference(self.having(*_PAUSING))), ""),
        )
        said = [f"{start}{_named(queues)}{end}." for start, queues, end in sentences if queues]
        said += filter(None, [self.trials_message])
        return " ".join(said if self.changed else ["Nothing changed.", *said])


_PAUSING = (Outcome.PAUSED, Outcome.DEADLINE_MOVED, Outcome.ALREADY_PAUSED)


def pause_queues(
    principal: Principal,
    namespace: str,
    queues: Collection[str],
    *,
    seconds: int | None = None,
    reason: str = "",
    key: str = names.DEFAULT_KEY,
) -> Result:
    """Each queue gets a pause of its own, as from `pauses.pause`."""
    whole, chosen = Target(namespace), checked(queues)
    key, reason = checked_terms(key, reason, seconds)
    with changes.locked(principal, whole) as at:
        deadline = at + timedelta(seconds=seconds) if seconds else None
        current = {one.queue: one for one in catch_up_queues(whole.namespace, chosen, key, at)}
        outcomes = dict.fromkeys(chosen, Outcome.ALREADY_PAUSED)
        made: dict[Outcome, list[Change]] = {Outcome.PAUSED: [], Outcome.DEADLINE_MOVED: []}
        new = Pause(
            namespace=whole.namespace,
            key=key,
            reason=reason,
            paused_at=at,
            paused_by=principal.actor,
            deadline=deadline,
            duration_seconds=seconds,
        )
        described, moved = describe(new), []
        for queue in chosen:
            if (pause := current.get(queue)) is None:
                outcomes[queue] = Outcome.PAUSED
                made[Outcome.PAUSED].append(Change(queue, None, described))
            elif pause.deadline:
                before = describe(pause)
                move_deadline(pause, principal, deadline, seconds, reason)
                moved.append([pause.pk, pause.reason, pause.moved_reason])
                outcomes[queue] = Outcome.DEADLINE_MOVED if deadline else Outcome.PAUSED
                made[outcomes[queue]].append(Change(queue, before, describe(pause)))

        actor, unpaused = to_json(principal.actor), [q for q in chosen if q not in current]
        create_rows(whole.namespace, unpaused)
        rows(ADD, {**vars(new), "paused_by": actor, "queues": to_json(unpaused)})
        rows(MOVE, [deadline, seconds, actor, to_json(moved)])
        for action, each in zip((Action.PAUSE, Action.MOVE_DEADLINE), made.values(), strict=True):
            record_each(principal, action, whole.namespace, at, each, subject=key, reason=reason)
        wakeups.wake(whole)
        return Result(outcomes, key, seconds, holds.read([whole.namespace], chosen, at=at)[1], at)


def resume_queues(
    principal: Principal,
    namespace: str,
    queues: Collection[str],
    *,
    key: str = names.DEFAULT_KEY,
    reason: str = "",
    trial: bool | None = None,
) -> Result:
    """End each queue's pause with this key, and no other."""
    whole, chosen = Target(namespace), checked(queues)
    key, reason = names.key(key), names.reason(reason)
    with changes.locked(principal, whole) as at:
        ended = catch_up_queues(whole.namespace, chosen, key, at)
        end_all(ended, principal, Action.RESUME, at, reason)
        wakeups.wake(whole)
        lifted = {pause.queue for pause in ended}
        outcomes = {q: Outcome.RESUMED if q in lifted else Outcome.NOT_PAUSED for q in chosen}
        said = trials.choose_for_queues(
            principal, whole, at, [q for q in chosen if q in lifted], trial
        )
        return Result(
            outcomes, key, None, holds.read([whole.namespace], chosen, at=at)[1], at, said
        )


def checked(queues: Collection[str]) -> list[str]:
    """In order, and each once."""
    if not 1 <= len(queues) <= MOST_QUEUES:
        raise Invalid("queues", f"Choose from 1 to {counted(MOST_QUEUES, 'queue')}.")
    return sorted(set(map(names.queue, queues)))


def _named(queues: list[str]) -> str:
    return some_of(list(map(names.visible, queues)))
