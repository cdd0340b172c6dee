"""Short ways to trip a breaker."""

from queues.controls.breaker import judge
from queues.controls.limits import set_limits
from queues.db.targets import Target
from queues.dispatch import holds
from queues.models import AuditEntry, Pause
from queues.sweep import steps
from tests.support.deck import add_jobs, backdate, fail, operator, succeed, take, target

TASK = Target("default", task="tests.support.tasks.echo")


def set_breaker(failures=3, seconds=60, queue="default", **others):
    limits = {"breaker": failures, "breaker_cool_down_seconds": seconds, **others}
    return set_limits(operator, target(queue), limits)


def run(ends, queue="default", **fields):
    """Adds and runs a job for each letter: `f` fails and `s` succeeds."""
    for end in ends:
        add_jobs(queue=queue, **fields)
        [lease] = take(queue=queue)
        {"f": fail, "s": succeed}[end](lease)
        judge()


def live():
    return holds.read(None, narrow=True)[1]


def cool_down():
    """Lets the breaker's pause reach its deadline."""
    seconds = Pause.objects.filter(key="breaker").latest("id").duration_seconds
    backdate("dw_task_queue_pauses", seconds, "paused_at", "deadline", "resumed_at")
    for table, column in ("deck_attempt", "began_at"), ("deck_trial", "since"), ("deck_trip", "at"):
        backdate(table, seconds, column)
    steps.run_step(next(step for step in steps.STEPS if step.name == "pauses"))


def actions():
    entries = AuditEntry.objects.exclude(namespace="").order_by("id")
    return list(entries.values_list("action", flat=True))
