from queues.controls import pauses
from queues.sweep import steps
from tests.support import deck, recurring
from tests.support.claims import pause_task
from tests.support.repairs import failed


def test_a_viewer_reads_the_verdict_the_tasks_and_the_charts(api):
    failed(3, task="shop.bill")
    deck.add_jobs(2, task="shop.send", group="customer:7")
    pauses.pause(deck.colleague, deck.target())
    steps.run_all()
    client = api("viewer")
    said = [one["sentence"] for one in client.read("/api/verdict")["findings"]]
    assert {"default is failing (task bill)", "default is paused"} <= set(said)
    counts = client.read("/api/task-counts?queue=default")
    by_task = {t["task"]: (t["failed"]["count"], t["waiting"]["count"]) for t in counts["tasks"]}
    assert by_task == {"shop.bill": (3, 0), "shop.send": (0, 2)}
    assert counts["groups"] == [{"name": "customer:7", "waiting": 2, "running": 0}]
    history = client.read("/api/history?queue=default&period=24h")
    assert sum(bucket["failed"] or 0 for bucket in history["buckets"]) == 3
    assert (len(history["paused"]), history["buckets"][0]["waiting"]) == (1, None)
    client.read("/api/history?queue=default&period=2h", status=422)


def test_the_verdict_names_the_failing_task_and_one_that_is_paused(api):
    failed(3, task="shop.bill")
    pause_task("shop.send")
    steps.run_all()
    failing, paused = api("viewer").read("/api/verdict")["findings"]
    assert (failing["kind"], failing["task"]) == ("failing", "shop.bill")
    assert (paused["kind"], paused["sentence"]) == ("task-or-group", "task send is paused")


def test_the_verdict_names_an_overdue_schedule_as_the_page_does(api):
    recurring.start_worker("a", recurring.declared()), recurring.stop_worker("a")
    recurring.occur(seconds_ago=90)
    said = {one["kind"]: one["sentence"] for one in api("viewer").read("/api/verdict")["findings"]}
    assert said["schedule"] == "the schedule of report is overdue"
