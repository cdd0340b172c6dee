from queues.controls import pauses
from queues.models import Delivery
from queues.sweep import steps
from tests.support.deck import backdate, colleague, operator, target


def test_the_page_and_the_webhook_name_the_queues_that_stay_held(me):
    pauses.pause(colleague, target("mail")), pauses.pause(colleague, target(None))
    said = me.open("resume").press("Resume all queues").text("body")
    assert "Resumed all queues except mail, which stays held." in said
    assert "Still held: mail paused by on-call" in Delivery.objects.latest("id").message["text"]


def test_many_queues_that_stay_held_are_counted(me):
    for queue in [*"abcde", None]:
        pauses.pause(colleague, target(queue))
    pauses.pause(colleague, target("a"), key="deploy")
    said = pauses.resume(operator, target(None)).message
    assert said == "Resumed all queues except a, b, c and 2 more, which stay held."


def test_the_webhook_names_them_when_the_pause_on_all_runs_out():
    pauses.pause(colleague, target("mail")), pauses.pause(colleague, target(None), seconds=60)
    backdate("dw_task_queue_pauses", 120, "paused_at", "deadline")
    steps.run_all()
    assert (
        "Still held: mail paused" in Delivery.objects.get(message__event="expire").message["text"]
    )
