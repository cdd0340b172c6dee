"""Housekeeping that any process may do, one process per step at a time.

No guarantee about starting work depends on it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from django.db import InterfaceError, OperationalError

from queues.audit import many_pauses, outbox
from queues.db.queries import rows
from queues.db.transactions import short_transaction
from queues.errors import Busy, SchemaOutdated
from queues.logs import Events
from queues.recurring import advancing, declarations, jobs
from queues.repairs import batches
from queues.schedules import occurrences
from queues.sweep import aside, counts, floors, groups, pruning, recovery, unused_queues

log = Events(__name__)

EVERY_SECONDS = 0.5

LAST_RUNS = "SELECT step, extract(epoch FROM clock_timestamp() - ran_at) FROM deck_sweep"
TAKE_TURN = "SELECT pg_try_advisory_xact_lock(hashtextextended('deck sweep/' || %s, 0))"
# A step that has never run counts as long overdue.
NOTE_RUN = """
    INSERT INTO deck_sweep VALUES (%(step)s, clock_timestamp())
    ON CONFLICT (step) DO UPDATE SET ran_at = excluded.ran_at
    RETURNING coalesce((SELECT ran_at FROM deck_sweep WHERE step = %(step)s), 'epoch'), ran_at
"""


@dataclass(frozen=True)
class Step:
    name: str
    every_seconds: float
    # Given the times of its last run and of this one. Returns whether work is left.
    run: Callable[[datetime, datetime], bool]
    # A step that takes controls' locks commits for itself, so that it holds each only briefly.
    own_transactions: bool = False


# The stand-alone site adds more.
STEPS = [
    Step("zombies", EVERY_SECONDS, recovery.recover_zombies),
    Step("pauses", EVERY_SECONDS, lambda *_: many_pauses.sweep(), own_transactions=True),
    Step("overdue", 1, lambda *_: recovery.fail_overdue()),
    Step("counts", 1, lambda *_: counts.fold()),
    Step("scheduled", 1, lambda *_: recovery.promote_due()),
    Step("recurring", EVERY_SECONDS, lambda *_: advancing.advance_all(), own_transactions=True),
    Step("recurring outcomes", 5, lambda *_: jobs.note_outcomes()),
    Step("aside", 1, lambda *_: aside.move_jobs()),
    Step("floors", 1, lambda *_: floors.find()),
    Step("groups", 1, lambda *_: groups.advance()),
    Step("backlogs", 10, lambda *_: counts.sample_backlogs()),
    Step("repairs", EVERY_SECONDS, lambda *_: batches.advance(), own_transactions=True),
    Step("old repairs", 60, lambda *_: batches.prune()),
    Step("prune", 60, lambda *_: pruning.prune()),
    Step("old tasks", 60, lambda *_: counts.prune_tasks()),
    Step("unused queues", 600, lambda *_: unused_queues.remove_due(), own_transactions=True),
    Step("old declarations", 60, lambda *_: declarations.prune()),
    Step("outbox", 60, lambda *_: outbox.prune()),
    Step("windows", 60, lambda *_: occurrences.extend_one(), own_transactions=True),
]
# Only a process that answers HTTP workers adds this, so a gap in it means that none did.
SERVING = Step("serving", EVERY_SECONDS, recovery.note_serving)


def run_step(step: Step) -> bool:
    with short_transaction():
        if not rows(TAKE_TURN, [step.name])[0][0]:
            return False
        [(last, at)] = rows(NOTE_RUN, {"step": step.name})
        if not step.own_transactions:
            return step.run(last, at)
    return step.run(last, at)


def run_due(unfinished: frozenset[str] = frozenset()) -> frozenset[str]:
    """Run the unfinished steps and those that no process ran lately; name those with work left."""
    ages: dict[str, float] = dict(rows(LAST_RUNS))
    left = set()
    for step in STEPS:
        if step.name in unfinished or not 0 <= ages.get(step.name, -1) < step.every_seconds:
            try:
                if run_step(step):
                    left.add(step.name)
            except (OperationalError, InterfaceError, SchemaOutdated):
                raise
            except Busy:
                log.warning("sweep_step_busy", step=step.name)
            except Exception as error:  # One faulty step must not starve the others.
                log.error("sweep_step_failed", error, step=step.name)
    return frozenset(left)


def run_all() -> None:
    """Run every step now, until none has work left."""
    for step in STEPS:
        while run_step(step):
            pass
