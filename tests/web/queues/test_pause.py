import json

import pytest

from queues.controls import limits, pauses
from queues.models import AuditEntry
from queues.names import visible
from tests.support.deck import add_jobs, colleague, state, take, target
from tests.support.visitor import DIALOG, url


def test_pausing_says_what_will_happen_then_stops_claims(me):
    add_jobs(5)
    take(2)
    form = me.open().follow("Pause default")
    assert "2 running jobs will finish" in form.text() and "3 waiting" in form.text()
    assert not state().holds

    after = form.press("Pause queue", preset="300", reason=" vendor\r\ndown ")
    assert not take()
    assert after.url == url("overview")
    assert "Pause set on default, for 5m" in after.text(".notice")
    for says in ("by operator", "vendor down", "2 jobs still finishing", "of 5m"):
        assert says in after.text("#banners")
    entry = AuditEntry.objects.get(action="pause")
    assert (entry.actor, entry.entrance, entry.reason) == ("operator", "page", "vendor\ndown")


def test_the_default_is_a_pause_that_never_ends_by_surprise(me):
    me.open("pause", queue="default").press("Pause queue")
    assert state().holds[0].deadline is None


def test_the_presets_come_from_the_setting(me, settings):
    settings.DECK_PAUSE_DURATIONS = "30s, 2h"
    assert me.open("pause", queue="a").texts(".choices label")[1:3] == ["30s", "2h"]


@pytest.mark.parametrize(("typed", "seconds"), [(" 15 min ", 900), ("1H", 3600), ("30d", 2592000)])
def test_a_typed_duration_is_used(me, typed, seconds):
    me.open("pause", queue="default").press("Pause queue", duration=typed)
    assert state().holds[0].duration_seconds == seconds


@pytest.mark.parametrize(
    ("typed", "field", "says"),
    [
        ({"duration": "90"}, "duration", "Add a unit"),
        ({"duration": "31d"}, "duration", "30 days"),
        ({"duration": "2h", "preset": "15"}, "duration", "not both"),
        ({"preset": "other"}, "duration", "Type a duration"),
        ({"preset": "7"}, "preset", "Choose one"),
        ({"reason": "x" * 1001}, "reason", "1000"),
    ],
)
def test_an_error_stays_beside_its_field_with_the_input_kept(me, typed, field, says):
    typed = {"reason": "kept", **typed}
    again = me.open("pause", queue="default").press("Pause queue", **typed)
    assert again.status == 400 and says in again.text(f"#id_{field}_error")
    assert again.text("textarea") == typed["reason"]
    assert not state().holds


def test_a_change_made_meanwhile_is_shown_and_needs_a_new_decision(me):
    form = me.open("pause", queue="default")
    limits.set_limits(colleague, target(), {"max_workers": 2})
    again = form.press("Pause queue", reason="kept")
    assert again.status == 409 and "decide again" in again.text() and not state().holds
    again.press("Pause queue")
    assert state().holds[0].reason == "kept"


def test_the_slower_of_two_operators_is_told_who_paused_it(me):
    form = me.open("pause", queue="default")
    pauses.pause(colleague, target(), reason="mine")
    again = form.press("Pause queue", preset="15")
    assert "Already paused" in again.text("h1") and "by on-call" in again.text(".dialog-body")
    assert not again.html.select("[name=confirmed]")
    assert state().holds[0].deadline is None


def test_a_confirmation_is_good_only_for_its_own_user_action_and_target(me, visit):
    _, data = me.open("pause", queue="a").form("Pause queue")
    for address in (url("pause", queue="b"), url("pause_all"), url("deactivate", queue="a")):
        assert me.client.post(address, data).status_code == 400
    theirs = visit("admin").open("pause", queue="a")
    assert theirs.press("Pause queue", confirmed=data["confirmed"]).status == 400
    assert "no longer valid" in theirs.press("Pause queue", confirmed="made-up").text()
    assert not AuditEntry.objects.exclude(action="grant").exists()


def test_the_way_back_never_leaves_the_site(me):
    action, data = me.open("pause", queue="a").form("Pause queue", back="https://example.com/")
    assert me.client.post(action, data).url == url("overview", namespace="default")


def test_a_dialog_gets_a_fragment_and_then_an_event(me):
    dialog = me.open("pause", queue="default", headers=DIALOG)
    assert dialog.html.html is None
    response = me.client.post(*dialog.form("Pause queue"), headers=DIALOG)
    assert response.status_code == 204
    assert "until resumed" in json.loads(response["HX-Trigger"])["deck:done"]["message"]


def test_a_queue_can_be_paused_before_it_exists(me):
    form = me.open("pause", queue="new")
    assert "No job or worker has used the name" in form.text()
    assert "new" in form.press("Pause queue").texts("tbody th")
    add_jobs(queue="new")
    assert not take(queue="new")


def test_pause_all_holds_later_queues_and_its_resume_lifts_no_other_pause(me):
    add_jobs(queue="a")
    pauses.pause(colleague, target("a"))
    after = me.open().follow("Pause all").press("Pause all queues")
    assert after.text("h1") == "All queues are paused"
    add_jobs(queue="c")
    assert not take(queue="c")

    form = me.open().follow("Resume now")
    assert "1 queue with a hold of its own will stay held" in form.text()
    form.press("Resume all queues")
    assert take(queue="c") and not take(queue="a")


NAMES = ["a/b", "a.b", "a b", "a+b", "50%", "..", "очередь", "<b>", "Orders", "orders", " x ", "x"]
NAMES += ['"&queue=x#', "two\nlines"]


@pytest.mark.lengthy
def test_every_page_and_action_works_on_the_right_one_of_many_odd_names(me):
    for name in NAMES:
        add_jobs(queue=name)
    overview = me.open()
    assert not overview.html.select("main b")
    links = {a.get_text(): a["href"] for a in overview.html.select("tbody th a")}
    assert sorted(links) == sorted(map(visible, NAMES))
    for number, name in enumerate(NAMES, 1):
        page = type(overview)(me.client, me.client.get(links[visible(name)]))
        page = page.follow("Pause").press("Pause queue")
        assert page.html.h1.get_text() == visible(name)
        assert [hold.queue for hold in state(name).holds] == [name]
        page.follow("Resume").press("Resume queue", max_workers=str(number))
    assert [state(name).limits.max_workers for name in NAMES] == [*range(1, len(NAMES) + 1)]
    assert all(take(queue=name) for name in NAMES)
