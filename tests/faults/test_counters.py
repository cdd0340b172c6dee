"""The checker's reading of the counters, against real tables."""

import pytest

from chaos.checks import counters_exact
from chaos.collecting import collect_counts
from chaos.records import Evidence
from queues.db.queries import rows
from queues.models import NameCount
from queues.sweep import steps
from tests.support.deck import add_jobs, fail, snooze, succeed, take


def complaints():
    evidence = Evidence()
    collect_counts(evidence, rows)
    return list(counters_exact(evidence))


@pytest.mark.parametrize(
    ("kind", "state"), [("task", "waiting"), ("task", "failed"), ("group", "running")]
)
def test_the_checker_finds_a_wrong_count_of_a_task_or_a_group(kind, state):
    add_jobs(6, task="charge", group="customer:7")
    good, bad, later, _ = take(4)
    succeed(good), fail(bad), snooze(later, seconds=600)
    assert complaints() == []
    steps.run_all()
    assert complaints() == []
    NameCount.objects.filter(kind=kind, state=state).update(total=9)
    [complaint] = complaints()
    assert f"default/{state}/{kind}/" in complaint and "says 9" in complaint
