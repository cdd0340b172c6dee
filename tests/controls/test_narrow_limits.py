"""An operator's limits on a task or a group."""

import pytest

from queues import conf
from queues.controls import namespaces
from queues.controls.limits import set_limits
from queues.db.queries import now
from queues.db.targets import Target
from queues.errors import Conflict, Forbidden, Invalid
from queues.models import Delivery, Job, NarrowLimit, Queue
from tests.support.deck import add_jobs, admin, operator, principal, take

TASK, GROUP = Target("default", task="shop.bill"), Target("default", group="customer:7")
RATE = {"rate_limit": 5, "rate_period_seconds": 60}


def test_each_change_is_announced_once_and_the_last_to_be_cleared_takes_the_row():
    assert set_limits(operator, TASK, {"max_workers": 2} | RATE).message == (
        "Changed the limits of task shop.bill: max workers to 2, rate limit to 5 per minute."
    )
    assert not set_limits(operator, TASK, {"max_workers": 2}).changed
    assert not set_limits(operator, GROUP, {"max_workers": None}).changed
    set_limits(operator, GROUP, {"max_workers": 3})
    set_limits(operator, TASK, {"rate_limit": None})
    assert NarrowLimit.objects.get(task=TASK.task).max_workers == 2
    set_limits(operator, TASK, {"max_workers": None})
    assert NarrowLimit.objects.get().group == GROUP.group and not Queue.objects.exists()
    sent = [one.message for one in Delivery.objects.order_by("id")]
    assert [one["event"].removesuffix("_set_limits") for one in sent] == [
        *("task", "group", "task", "task")
    ]
    assert sent[1]["text"].endswith("group customer:7: max workers from each job's own to 3.")
    assert sent[2]["before"] == RATE


def test_only_a_new_rate_forgets_the_old_spacing():
    set_limits(operator, TASK, RATE)
    NarrowLimit.objects.update(next_start_at=now())
    set_limits(operator, TASK, {"max_workers": 1})
    assert NarrowLimit.objects.get().next_start_at
    set_limits(operator, TASK, {"rate_period_seconds": 1})
    assert NarrowLimit.objects.get().next_start_at is None


@pytest.mark.parametrize(
    ("narrow", "wanted", "says"),
    [
        (GROUP, RATE, "A group has only max workers"),
        (TASK, {"max_attempts": 3}, "A task has only max workers and rate limit"),
        (TASK, {"active": False}, "A task has only"),
        (TASK, {"max_workers": 0}, "use Pause"),
        (TASK, {"rate_limit": 5}, "per second, minute or hour"),
    ],
)
def test_a_limit_that_could_not_hold_is_refused(narrow, wanted, says):
    with pytest.raises(Invalid, match=says):
        set_limits(operator, narrow, wanted)


def test_a_namespace_has_only_so_many_and_takes_them_with_it(monkeypatch):
    monkeypatch.setattr(conf, "MOST_NARROW", 1)
    namespaces.create_namespace(admin, "billing")
    set_limits(operator, Target("billing", task="shop.bill"), {"max_workers": 1})
    set_limits(operator, TASK, {"max_workers": 1})
    with pytest.raises(Conflict, match="at most 1 tasks and groups"):
        set_limits(operator, GROUP, {"max_workers": 1})
    assert set_limits(operator, TASK, {"max_workers": 2}).changed
    with pytest.raises(Forbidden):
        set_limits(principal("viewer"), TASK, {"max_workers": 3})
    namespaces.delete_namespace(admin, "billing")
    assert NarrowLimit.objects.get().namespace == "default"


@pytest.mark.parametrize(("own", "then"), [(1, 3), (None, None)], ids=["raised", "cleared"])
def test_jobs_that_waited_for_a_group_start_once_its_limit_gives_them_room(own, then):
    add_jobs(3, group=GROUP.group, **({"group_limit": own} if own else {}))
    set_limits(operator, GROUP, {"max_workers": 1})
    assert len(take(5)) == 1 and not take(5)
    assert Job.objects.filter(aside=True).count() == 2
    set_limits(operator, GROUP, {"max_workers": then})
    assert len(take(5)) == 2
