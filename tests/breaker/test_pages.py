from queues.controls.pauses import pause
from queues.db.targets import Target
from queues.models import Engine, FinishedJob, Job, Trial
from queues.sweep import steps
from tests.support.breaker import TASK, cool_down, live, run, set_breaker
from tests.support.deck import add_jobs, backdate, operator, state, target
from tests.support.visitor import page_of, report_gate


def test_the_breaker_is_set_and_cleared_with_the_other_limits(me):
    form = me.open("limits", queue="default")
    assert "needs a breaker" in form.press("Review changes", breaker_cool_down_seconds="5m").text()
    too_long = form.press("Review changes", breaker="5", breaker_cool_down_seconds="2h")
    assert "from 1s to 1h" in too_long.text()
    review = form.press("Review changes", breaker="10")
    assert "from off to 1m pause after 10 failures in a row" in review.text()
    review.press("Change limits")
    assert (state().limits.breaker, state().limits.breaker_cool_down_seconds) == (10, 60)

    review = me.open("limits", queue="default").press("Review changes", breaker="")
    assert "Failures will pause nothing" in review.text()
    review.press("Change limits")
    assert (state().limits.breaker, state().limits.breaker_cool_down_seconds) == (None, None)


def test_every_page_follows_a_trip_and_its_trial_and_an_operator_can_end_it(me, visit, breaker):
    run("fff")
    said = me.open("workers").text("#banners")
    assert "paused by Deck" in said and "the last with builtins.ValueError" in said
    assert "will resume on trial: one job at a time until 3 succeed" in said
    cool_down()
    run("s")
    [waiting] = add_jobs()
    told = "is on trial: one job at a time, 1 of 3 successes so far. A failure pauses it for 2m."
    assert told in page_of(me, waiting).text("#obstacles")
    assert visit("viewer").open().text("#banners") == f"Task {TASK.task} {told}"
    assert "Ended the trial of task" in me.open().follow("End trial").press("End trial").text()
    assert not Trial.objects.exists()


def test_the_jobs_that_failed_and_no_others_are_one_click_from_a_retry(me, breaker):
    run("fs")
    backdate("deck_finished_job", 60, "started_at", "finished_at")
    run("f", task="another")
    run("fff")
    cool_down()
    run("f")
    assert "Retry 4 jobs" in me.open().press("Retry 4 failed jobs…").text()
    cool_down()
    run("sss")
    page = me.open("queue", queue="default")
    assert "Its trial is over, and it left 4 failed jobs" in page.text(".tripped")
    page.press("Retry 4 failed jobs…").press("Retry 4 jobs")
    assert (Job.objects.count(), FinishedJob.objects.filter(state="failed").count()) == (4, 2)
    assert not me.open("queue", queue="default").text(".tripped")


def test_each_resume_dialog_offers_a_trial(me):
    add_jobs(queue="mail")
    for held, query, button in [
        (target(), {"queue": "default"}, "Resume queue"),
        (TASK, {"task": TASK.task}, "Resume task"),
        (target(None), {}, "Resume all queues"),
    ]:
        pause(operator, held)
        assert "on trial: one job" in me.open("resume", **query).press(button, trial="on").text()
    assert me.open().text("#trials summary") == "3 trials: default, task echo, mail"
    assert "On trial" in me.open("queue", queue="mail").texts(".badge")


def test_resuming_the_breakers_pause_keeps_the_trial_unless_it_is_unticked(me, breaker):
    run("fff")
    me.open().follow("Resume now").press("Resume task")
    assert (live(), Trial.objects.count()) == ([], 1)
    run("f")
    me.open().follow("Resume now").press("Resume task", trial="")
    assert (live(), Trial.objects.count()) == ([], 0)


def test_kafka_is_offered_no_trial_and_an_older_gate_is_named(me):
    report_gate("k", "topic", Engine.KAFKA), report_gate("old", "default")
    pause(operator, target("topic")), set_breaker()
    assert "on trial" not in me.open("resume", queue="topic").text()
    assert "hear of no job in old" in me.open("queue", queue="default").text("#limits")


def test_a_queues_recent_changes_have_those_to_its_own_tasks_and_groups(me, breaker):
    run("fff")
    add_jobs(group="customer:7"), add_jobs(queue="mail", task="mail", group="customer:8")
    for named in {"group": "customer:7"}, {"group": "customer:8"}, {"task": "customer:7"}:
        pause(operator, Target("default", **named))
    steps.run_all()
    paused, tripped, _ = me.open("queue", queue="default").texts("#changes li")
    assert "group customer:7" in paused
    assert TASK.task in tripped and "The breaker tripped" in tripped
    assert "The breaker tripped" in me.open("activity", queue="default").text()
    [paused] = me.open("queue", queue="mail").texts("#changes li")
    assert "group customer:8" in paused
