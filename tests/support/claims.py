"""For tests of which jobs a claim takes, and which it sets aside."""

from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.db.targets import Target
from queues.dispatch import finish, wakeups
from queues.models import Job
from tests.support.deck import add_jobs, operator


def add_in_group(count=1, group="a", limit=1, **fields):
    return add_jobs(count, group=group, group_limit=limit, **fields)


def ids(leases):
    return [lease.id for lease in leases]


def set_aside():
    return list(Job.objects.filter(aside=True).order_by("id").values_list("id", flat=True))


def ready(**want):
    asked = {"namespace": "default", "queue": "default", "engine": "django", "most": 100}
    return wakeups.readiness([asked | want])[0].jobs


def succeed_in_transaction(lease):
    return finish.finish_locked([{"id": lease.id, "attempt": lease.attempt, "result": "1"}])


def pause_task(task="vendor", **options):
    return pause(operator, Target("default", task=task), **options)


def pause_group(group="a", **options):
    return pause(operator, Target("default", group=group), **options)


def limit(max_workers=None, rate=None, per=1, **target):
    values = {"max_workers": max_workers, "rate_limit": rate, "rate_period_seconds": rate and per}
    set_limits(operator, Target("default", **target), values)
