from queues.access import principal_for_user
from queues.controls import limits, pauses
from queues.models import Pause
from tests.support.deck import add_jobs, backdate, colleague, state, succeed, take, target
from tests.support.visitor import add_worker, url


def own_pause(me, **options):
    pauses.pause(principal_for_user(me.user), target(), **options)


def test_ending_your_own_timed_pause_is_one_click(me):
    own_pause(me, seconds=600)
    assert "Resumed default" in me.open().press("Resume now").text(".notice")
    assert not state().holds


def test_moving_your_own_deadline_is_one_click(me):
    own_pause(me, seconds=600, reason="kept")
    me.open().press("15m")
    assert [(h.duration_seconds, h.reason) for h in state().holds] == [(900, "kept")]


def test_one_click_is_bound_to_the_pause_that_was_displayed(me):
    own_pause(me, seconds=600)
    old = me.open()
    pauses.pause(colleague, target(), seconds=3600)
    assert "nothing was lifted" in old.press("Resume now").text(".notice")
    assert "not moved" in old.press("15s").text(".notice")
    assert state().holds[0].duration_seconds == 3600


def test_one_click_never_ends_an_open_ended_pause_or_a_colleagues(me):
    own_pause(me)
    pauses.pause(colleague, target(), seconds=600, key="deploy")
    token = me.open("pause", queue="other").form("Pause queue")[1]
    assert not me.open().html.select("#banners form")
    for hold in state().holds:
        address = url("resume_now", queue="default", version=hold.version)
        assert me.client.post(address, token).status_code == 409
    assert len(state().holds) == 2


def test_lifting_one_pause_names_the_one_that_remains(me):
    pauses.pause(colleague, target())
    pauses.pause(colleague, target(), key="deploy")
    form = me.open("resume", queue="default", key="deploy")
    assert "No job will start yet" in form.text()
    assert "Still held: default paused by on-call" in form.press("Lift this pause").text(".notice")
    assert [hold.key for hold in state().holds] == ["default"]


def test_a_pause_that_was_replaced_meanwhile_is_not_lifted(me):
    pauses.pause(colleague, target(), reason="first")
    form = me.open("resume", queue="default")
    pauses.resume(colleague, target())
    assert "already ended" in form.press("Resume queue").text()
    pauses.pause(colleague, target(), reason="second")
    again = form.press("Resume queue")
    assert again.status == 409 and "second" in again.text(".dialog-body") and state().holds


def test_the_dialog_estimates_the_backlog_under_the_limits_typed(me):
    add_worker(slots=10)
    add_jobs(601)
    succeed(*take())
    backdate("deck_finished_job", 60, "started_at")
    pauses.pause(colleague, target())
    assert "600 jobs are waiting" in me.open("resume", queue="default").text()
    assert "about 1h," in me.open("resume", queue="default").text()
    assert "about 5h" in me.open("estimate", queue="default", max_workers="2").html.get_text()
    slow = me.open("estimate", queue="default", rate_limit="1", rate_period_seconds="60")
    assert "about 10h" in slow.html.get_text()


def test_no_estimate_is_made_up(me):
    add_jobs(3)
    pauses.pause(colleague, target())
    assert "No live worker" in me.open("resume", queue="default").text()
    add_worker()
    assert "there is no estimate" in me.open("resume", queue="default").text()


def test_a_rate_limit_set_in_the_same_step_holds_from_the_first_claim(me):
    add_jobs(10)
    pauses.pause(colleague, target())
    form = me.open("resume", queue="default")
    assert "use Pause" in form.press("Resume queue", max_workers="0").text(".error")
    assert state().holds
    form.press("Resume queue", rate_limit="2", rate_period_seconds="3600")
    assert (len(take(10)), len(take(10))) == (1, 0)


def test_a_plain_resume_keeps_the_limits(me):
    kept = {"max_workers": 2, "rate_limit": 5, "rate_period_seconds": 60, "max_attempts": 3}
    limits.set_limits(colleague, target(), kept)
    pauses.pause(colleague, target())
    me.open("resume", queue="default").press("Resume queue")
    assert Pause.objects.get().resumed_by["label"] == "operator"
    assert kept.items() <= state().limits.by_field().items()
