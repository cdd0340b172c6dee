import pytest

from queues.controls import limits
from queues.controls.pauses import pause
from tests.support.deck import add_jobs, backdate, colleague, state, take, target
from tests.support.visitor import add_worker, report_gate


def review(me, **typed):
    return (
        me.open("queue", queue="default").follow("Change limits").press("Review changes", **typed)
    )


def test_lowering_the_cap_says_that_running_jobs_finish(me):
    add_jobs(6)
    take(4)
    step = review(me, max_workers="2")
    assert "from no cap to 2" in step.text() and "4 jobs are running" in step.text()
    assert state().limits.max_workers is None
    after = step.press("Change limits", reason="gently")
    assert "4 (cap 2)" in after.text("#numbers") and "gently" in after.text("#changes")
    assert not take()


def test_a_low_zombie_timeout_shows_the_longest_silence(me):
    add_jobs()
    take()
    backdate("deck_job", 7200, "heartbeat_at")
    step = review(me, zombie_timeout_seconds="10 s")
    assert "can fail healthy jobs" in step.text()
    assert "now 2h, which is over the new timeout" in step.text()
    step.press("Change limits")
    assert state().zombie_timeout_seconds == 10


def test_a_rate_limit_is_set_moved_to_another_period_and_cleared(me):
    for typed, shown in [
        ({"rate_limit": " 1,200 "}, "1,200 per second"),
        ({"rate_period_seconds": "3600"}, "1,200 per hour"),
        ({"rate_limit": ""}, "None"),
    ]:
        assert shown in review(me, **typed).press("Change limits").texts("#limits dd")


@pytest.mark.parametrize(
    ("field", "typed", "says"),
    [
        ("max_workers", "0", "use Pause"),
        ("max_workers", "1,5", "whole number"),
        ("max_workers", "-1", "whole number"),
        ("rate_limit", "9" * 12, "1,000,000"),
        ("max_attempts", "9" * 5000, "whole number"),
        ("zombie_timeout_seconds", "4s", "from 5"),
        ("zombie_timeout_seconds", "30", "Add a unit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_limit_is_refused_beside_its_field(me, field, typed, says):
    again = review(me, **{field: typed})
    assert again.status == 400 and says in again.text(f"#id_{field}_error")
    assert again.html.select_one(f"[name={field}]")["value"] == typed


def test_an_untouched_form_changes_nothing(me):
    limits.set_limits(colleague, target(), {"zombie_timeout_seconds": 90, "max_workers": 1200})
    assert "nothing to change" in review(me).text()


def test_a_colleagues_change_to_another_field_is_kept(me):
    form = me.open("limits", queue="default")
    limits.set_limits(colleague, target(), {"max_attempts": 5})
    form.press("Review changes", max_workers="3").press("Change limits")
    assert (state().limits.max_workers, state().limits.max_attempts) == (3, 5)


def test_a_change_after_the_review_is_shown_first(me):
    step = review(me, max_workers="3")
    limits.set_limits(colleague, target(), {"max_workers": 1})
    again = step.press("Change limits")
    assert again.status == 409 and "from 1 to 3" in again.text()
    assert state().limits.max_workers == 1


def test_a_colleagues_equal_change_before_the_review_is_not_called_a_later_one(me):
    form = me.open("limits", queue="default")
    limits.set_limits(colleague, target(), {"max_workers": 3})
    form.press("Review changes", max_workers="3", max_attempts="5").press("Change limits")
    assert (state().limits.max_workers, state().limits.max_attempts) == (3, 5)


def test_lifting_a_limit_promises_no_start_that_a_hold_or_the_other_limit_prevents(me):
    add_jobs()
    limits.set_limits(
        colleague, target(), {"max_workers": 1, "rate_limit": 1, "rate_period_seconds": 60}
    )
    assert "The rate limit still applies" in review(me, max_workers="").text()
    assert "The cap still applies" in review(me, rate_limit="").text()
    both = review(me, max_workers="", rate_limit="").text()
    assert "still applies" not in both and "is held" not in both

    pause(colleague, target())
    assert "The queue is held, so no job starts yet" in review(me, rate_limit="").text()


def test_deactivating_a_gated_queue_promises_only_what_its_gates_do(me):
    report_gate("one", "mail")
    said = me.open("deactivate", queue="mail").text()
    assert "A worker with no gate carries on" in said and "No job will start" not in said


def test_an_inactive_queue_says_who_and_why_and_folds_away_unless_jobs_wait(me):
    me.open("queue", queue="old").follow("Deactivate").press("Deactivate queue", reason="retired")
    folded = me.open().text("#inactive")
    assert "by operator" in folded and "retired" in folded

    add_jobs(queue="old")
    seen = me.open()
    assert seen.texts("#listed tbody th") == ["old"] and not take(queue="old")
    seen.follow("Activate old").press("Activate queue")
    assert take(queue="old")


def test_a_build_is_drained_and_resumed_from_the_queues_page(me):
    add_worker(build="v1")
    add_jobs()
    step = me.open("queue", queue="default").follow("Drain build")
    assert "No other build has a live worker" in step.text()
    after = step.press("Drain build")
    assert "Draining started by operator" in after.text("#builds")
    assert "Active" in after.follow("Resume build").press("Resume build").text("#builds")
