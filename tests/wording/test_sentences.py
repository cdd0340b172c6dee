"""Every entrance tells of a hold, its progress and an outcome in the same words."""

import pytest

from queues import reminders
from queues.audit import webhook
from queues.controls import pauses
from queues.models import Delivery
from tests.support.deck import add_jobs, backdate, colleague, principal, take, target
from tests.support.visitor import report_gate


@pytest.mark.parametrize(
    ("queue", "heading"), [("default", "default paused"), (None, "All queues in default paused")]
)
def test_a_hold_reads_the_same_on_the_page_in_the_api_in_deckctl_and_in_the_webhook(
    visit, api, deckctl, queue, heading
):
    pauses.pause(principal("operator", "<b>ann"), target(queue), key="deploy")
    backdate("dw_task_queue_pauses", 86400, "paused_at")
    sentence = f"{heading} by <b>ann 1d ago with key deploy; will not resume by itself"

    assert visit("operator").open().texts("#banners p")[0] == sentence
    assert api().dispatch()["holds"][0]["sentence"] == sentence
    assert f"  {sentence}" in deckctl("status").stdout.splitlines()

    reminders.remind()
    pauses.pause(colleague, target())
    pauses.resume(colleague, target())
    _, reminder, _, resume = Delivery.objects.order_by("id").values_list("message", flat=True)
    escaped = sentence.replace("<b>", "&lt;b&gt;")
    assert webhook.body(reminder)["text"] == f"Reminder: {escaped}."
    assert webhook.body(resume)["text"] == f"on-call resumed default. Still held: {escaped}."


def test_the_page_links_the_queue_and_marks_the_countdown_inside_the_sentence(me):
    pauses.pause(colleague, target("a&b"), seconds=2 * 86400 + 3 * 3600 + 1800)
    sentence = me.open().html.select_one("#banners p")
    assert sentence.a["href"].endswith("queue=a%26b") and sentence.a.get_text() == "a&b"
    assert sentence.select_one("time[data-countdown]").get_text() == "2d 3h"


def test_progress_reads_the_same_on_the_page_in_the_api_and_in_deckctl(visit, api, deckctl):
    add_jobs(2)
    take(2)
    report_gate("slow", "default")
    progress = (
        "0 of 1 worker confirmed; waiting for slow. 2 jobs still finishing. "
        "Deck speaks for gated workers only."
    )
    assert progress in deckctl("pause", "default").stdout.splitlines()
    assert progress in deckctl("status", "default").stdout.splitlines()
    answer, page = api().dispatch(), visit("operator").open()
    assert answer["progress"] == page.text("#banners p.small") == progress
    for sentence in (answer["holds"][0]["sentence"], page.text("#banners p")):
        assert sentence.startswith("default pausing by deploy")


def test_an_outcome_reads_the_same_on_the_page_in_the_api_and_in_deckctl(visit, api, deckctl):
    me, script = visit("operator"), api()
    paused = me.open("pause", queue="a").press("Pause queue", preset="300")
    assert "Pause set on a, for 5m." in paused.texts(".notice")
    assert script.pause("b", duration_seconds=300)["message"] == "Pause set on b, for 5m."
    assert "Pause set on c, for 5m." in deckctl("pause", "c", "--for", "5m").stdout.splitlines()

    assert "Resumed a." in me.open("resume", queue="a").press("Resume queue").texts(".notice")
    assert script.resume("b")["message"] == "Resumed b."
    assert "Resumed c." in deckctl("resume", "c").stdout.splitlines()
