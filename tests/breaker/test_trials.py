import pytest

from queues.controls.breaker import judge
from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from queues.controls.several import pause_queues, resume_queues
from queues.controls.trials import end_trial
from queues.db.targets import Target
from queues.errors import Forbidden, Invalid
from queues.models import Engine, Trial
from queues.reports.trials import trials
from tests.support.breaker import TASK, actions, cool_down, live, run, set_breaker
from tests.support.deck import add_jobs, fail, operator, principal, state, succeed, take, target
from tests.support.races import blocked, uncommitted
from tests.support.visitor import report_gate

GROUP = Target("default", group="customer:7")
each_target = pytest.mark.parametrize("held", [target(), TASK, GROUP], ids=lambda one: one.kind)


def on_trial():
    return {trial.target.name: trial.successes for trial in trials(operator, "default")}


def resume_on_trial(held):
    pause(operator, held)
    return resume(operator, held, trial=True)


@each_target
def test_a_trial_runs_one_job_at_a_time_until_three_succeed(held):
    add_jobs(6, group=GROUP.group)
    assert "It is on trial: one job at a time" in resume_on_trial(held).message
    for successes in range(3):
        assert on_trial() == {held.name: successes}
        [lease] = take(9)
        assert take(9, worker="another") == []
        succeed(lease)
        judge()
    assert on_trial() == {}
    assert len(take(9)) == 3
    assert actions()[-1].endswith("end_trial")


@each_target
def test_a_failure_on_an_operators_trial_pauses_it_with_no_breaker_set(held):
    resume_on_trial(held)
    run("ssf", group=GROUP.group)
    [hold] = live()
    assert (hold.target, hold.key, hold.duration_seconds) == (held, "breaker", 60)
    assert hold.reason == "A job on trial failed with builtins.ValueError."
    assert on_trial() == {held.name: 0}


@each_target
def test_nothing_starts_between_a_trials_failure_and_its_new_pause(held):
    add_jobs(2, group=GROUP.group)
    resume_on_trial(held)
    fail(*take(9))
    assert (live(), take(9)) == ([], [])


def test_each_failed_trial_doubles_the_pause_up_to_an_hour_and_a_recovery_starts_afresh():
    set_breaker(1, 1000)
    lengths = []
    for ends in ["f", "f", "sf", "ssf", "sssf"]:
        run(ends)
        lengths.append(live()[0].duration_seconds)
        cool_down()
    assert lengths == [1000, 2000, 3600, 3600, 1000]


def test_a_failure_after_the_third_success_is_no_failure_of_the_trial():
    resume_on_trial(target())
    add_jobs(4)
    for end in (succeed, succeed, succeed, fail):
        end(*take())
    judge()
    assert (live(), on_trial()) == ([], {})


def test_a_trial_lets_nothing_through_a_pause_and_leaves_the_limits_as_they_were():
    add_jobs(9)
    set_limits(operator, target(), {"max_workers": 4})
    pause(operator, target(), key="deploy")
    resume_on_trial(target())
    assert take(9) == []
    assert end_trial(operator, target()).changed
    assert not end_trial(operator, target()).changed
    assert take(9) == []
    resume(operator, target(), key="deploy")
    assert len(take(9)) == 4


@pytest.mark.parametrize(("trial", "left"), [(None, 1), (True, 1), (False, 0)])
def test_resuming_the_breakers_pause_keeps_its_trial_unless_told(trial, left):
    set_breaker()
    run("fff")
    resume(operator, TASK, key="breaker", trial=trial)
    assert [one.pause_seconds for one in Trial.objects.all()] == [120] * left
    add_jobs(2)
    assert len(take(2)) == 2 - left


def test_clearing_a_breaker_leaves_an_operators_trial():
    set_breaker()
    resume_on_trial(target())
    run("f")
    set_breaker(None, None)
    assert on_trial() == {"default": 0}


def test_a_claim_that_waited_for_a_resume_on_trial_takes_one_job():
    add_jobs(5)
    pause(operator, target())
    with uncommitted(resume, operator, target(), trial=True):
        claim = blocked(take, 5)
    assert len(claim.result(30)) == 1


def test_resume_all_puts_each_queue_with_work_on_a_trial_of_its_own():
    add_jobs(2, queue="mail"), add_jobs(2, queue="bills"), set_breaker(queue="idle")
    report_gate("c", "celery"), report_gate("k", "kafka", Engine.KAFKA)
    assert "3 queues are each on trial" in resume_on_trial(target(None)).message
    assert list(on_trial()) == ["bills", "celery", "mail"]
    fail(*take(9, queue="mail"))
    judge()
    assert [hold.queue for hold in live()] == ["mail"]
    assert len(take(9, queue="bills")) == 1


def test_several_queues_resume_on_trial_and_off_it():
    report_gate("k", "kafka", Engine.KAFKA)
    for trial, expected in ((True, ["a", "b"]), (None, ["a", "b"]), (False, [])):
        pause_queues(operator, "default", ["a", "b", "kafka"])
        resume_queues(operator, "default", ["a", "b", "kafka", "unpaused"], trial=trial)
        assert list(on_trial()) == expected
        assert state("a").on_trial == bool(expected)


def test_kafka_refuses_a_trial_and_a_breaker_and_stays_paused():
    report_gate("k", "default", Engine.KAFKA)
    with pytest.raises(Invalid, match="rate limit"):
        resume_on_trial(target())
    with pytest.raises(Invalid, match="Kafka"):
        set_breaker()
    assert live()


def test_a_viewer_cannot_end_a_trial():
    resume_on_trial(TASK)
    with pytest.raises(Forbidden):
        end_trial(principal("viewer"), TASK)
