import shlex

from queues.models import AuditEntry, Job
from tests.support.manual import examples
from tests.support.recurring import TASK, declared, make_due, start_worker


def test_the_pages_commands_do_what_it_says(deckctl):
    assert "No task has a schedule" in deckctl("schedules", "list").output
    start_worker("a", declared("0 3 29 2 *", task="shop.nightly_report"))
    [session] = examples("docs/schedules.md", "console")
    listed, ran, off, on = (deckctl(*shlex.split(line)[2:]).output for line in session.splitlines())
    assert "shop.nightly_report (on): at 03:00" in listed and "-02-29 03:00 UTC" in listed
    assert f"as job {Job.objects.get().id}." in ran
    assert "(off)" in off and "the warehouse is being rebuilt" in off and "Next:" not in off
    assert "Switched on" in on and "Next:" in on
    assert AuditEntry.objects.filter(entrance="deckctl").count() == 3


def test_status_names_a_schedule_that_is_overdue(deckctl):
    start_worker("a", declared())
    assert "Needs attention" not in deckctl("status").output
    make_due(seconds_ago=90)
    assert f"Needs attention:\n  The schedule of {TASK} is overdue." in deckctl("status").output


def test_an_unknown_or_blank_task_is_refused(deckctl):
    assert "whole path" in deckctl("schedules", "run-now", "a/b", code=1).output
    assert "blank" in deckctl("schedules", "switch-off", " ", code=2).output
