"""The batch routes keep the promises of the single ones."""

import json
import uuid

import psycopg
import pytest

from queues.api.worker.batches import MOST_INPUT_BYTES, MOST_TASKS
from queues.controls import namespaces, pauses
from queues.db.targets import Target
from queues.models import Engine, FinishedJob, Job
from tests.support import breaker, deck
from tests.support.races import blocked, uncommitted

COMPLETED = {"outcome": "completed", "result": 1}
FAILED = {"outcome": "failed", "failure": {"type": "Broken"}}


@pytest.fixture
def worker(api):
    worker = api("worker")
    worker.register()
    return worker


def add(count=1, payload="1", **fields):
    fields |= {"engine": Engine.HTTP, "payload": payload}
    return [deck.add_jobs(reference=uuid.uuid4().hex, **fields)[0] for _ in range(count)]


def ids(task):
    return {key: task[key] for key in ("task_id", "activity_attempt_id")}


def job_ids(answer):
    return [int(task["task_id"]) for task in answer["tasks"]]


def tell(worker, action, items, status=200):
    answer = worker.send_to(f"/api/worker/batch/{action}", status, lease_owner="w", tasks=items)
    return answer.get("answers", answer)


def verdicts(answers):
    return [(answer["status"], answer["reason"]) for answer in answers]


def test_a_batch_comes_in_order_and_its_outcomes_are_recorded_once(worker):
    jobs = add(4, options={"max_attempts": 2})
    polled = worker.poll_batch(3)
    assert job_ids(polled) == jobs[:3]
    final = {"outcome": "failed", "failure": {"non_retryable": True}}
    endings = zip(polled["tasks"], [COMPLETED, FAILED, final], strict=True)
    report = [ids(task) | ending for task, ending in endings]

    assert verdicts(tell(worker, "report", report)) == [(200, None)] * 3
    assert verdicts(tell(worker, "report", report)) == [(409, "stale_attempt")] * 3

    finished = FinishedJob.objects.order_by("id").values_list("id", "state", "result")
    assert list(finished) == [(jobs[0], "succeeded", "1"), (jobs[2], "failed", None)]
    assert len(Job.objects.get(id=jobs[1]).errors) == 1


def test_a_poll_that_meets_a_pause_gets_nothing(worker):
    add(2)
    with uncommitted(pauses.pause, deck.operator, deck.target()):
        poll = blocked(worker.poll_batch)
    assert (poll.result(30)["tasks"], poll.result()["poll_status"]) == ([], "empty")


def test_a_batch_keeps_to_groups_narrow_holds_caps_and_rates(api, worker):
    add(task="paused")
    pauses.pause(deck.operator, Target("default", task="paused"))
    grouped, free = add(2, group="g", group_limit=1), add(5)
    api().limit(max_workers=3)
    assert job_ids(worker.poll_batch()) == [grouped[0], *free[:2]]
    api().limit(max_workers=None, rate_limit=1, rate_period_seconds=3600)
    assert job_ids(worker.poll_batch()) == [free[2]]
    assert worker.poll_batch()["tasks"] == []


def test_a_repeated_poll_gets_the_leases_that_are_left_and_no_others(worker):
    add(4)
    first, *rest = worker.poll_batch(3, poll_request_id="one")["tasks"]
    worker.report(first, "complete")
    assert worker.poll_batch(poll_request_id="one")["tasks"] == rest
    assert worker.poll(poll_request_id="one")["task"] == rest[0]


@pytest.mark.parametrize("group", [{}, {"group": "g", "group_limit": 10}])
def test_large_inputs_make_a_smaller_batch_and_the_rest_are_never_leased(worker, group):
    half, oversize = (json.dumps("x" * n) for n in (MOST_INPUT_BYTES // 2 - 2, MOST_INPUT_BYTES))
    batches = [add(2, half, **group), add(**group), add(1, oversize, **group), add(2, **group)]
    for batch in batches:
        assert job_ids(worker.poll_batch()) == batch
    assert set(Job.objects.values_list("attempt", flat=True)) == {1}


def test_each_bad_item_is_refused_in_its_place_and_loses_no_other(api, worker):
    add(4)
    first, second, cancelled = worker.poll_batch(3)["tasks"]
    worker.register("other")
    foreign = worker.poll("other")["task"]
    api().send_to(f"/api/activities/{cancelled['activity_id']}/cancel")
    [told] = tell(worker, "heartbeat", [ids(cancelled)])
    assert (told["can_continue"], told["cancel_requested"]) == (False, True)
    cases = [
        (None, 422, "validation_failed"),
        (ids(first), 422, "validation_failed"),
        (ids(first) | {"outcome": "failed"}, 422, "validation_failed"),
        (ids(first) | FAILED | COMPLETED, 422, "validation_failed"),
        (ids(first) | COMPLETED | {"task_id": "9" * 30}, 404, "task_not_found"),
        (ids(first) | COMPLETED | {"task_id": second["task_id"]}, 409, "task_mismatch"),
        (ids(foreign) | COMPLETED, 409, "lease_owner_mismatch"),
        (ids(cancelled) | COMPLETED, 409, "run_cancelled"),
        (ids(first) | FAILED, 200, None),
        (ids(first) | COMPLETED, 409, "stale_attempt"),
        (ids(second) | COMPLETED | {"result": "\0\ud800"}, 200, None),
        (ids(second) | COMPLETED, 409, "stale_attempt"),
    ]

    answers = tell(worker, "report", [item for item, *_ in cases])

    assert verdicts(answers) == [case[1:] for case in cases]
    assert answers[1]["message"] == "The outcome field is required."
    assert api().activity(first)["status"] == "failed"
    assert api().activity(second)["result"] == "\0\ud800"


def test_an_old_attempt_beside_the_current_one_changes_nothing(worker):
    add()
    old = worker.poll()["task"]
    deck.give_back(Job.objects.get())
    new = worker.poll()["task"]
    for action in ("heartbeat", "renew-lease"):
        answers = tell(worker, action, [ids(old), ids(new), ids(old)])
        assert [answer["can_continue"] for answer in answers] == [False, True, False]
    answers = tell(worker, "report", [ids(old) | FAILED, ids(new) | COMPLETED])
    assert verdicts(answers) == [(409, "stale_attempt"), (200, None)]


@pytest.mark.parametrize("action", ["heartbeat", "renew-lease"])
def test_both_renew_each_lease_and_only_a_heartbeat_moves_its_deadline(worker, action):
    add(2, options={"heartbeat": 3600})
    tasks = worker.poll_batch()["tasks"]
    before = list(Job.objects.order_by("id"))
    tell(worker, action, list(map(ids, tasks)))
    for old, new in zip(before, Job.objects.order_by("id"), strict=True):
        assert new.lease_expires_at > old.lease_expires_at
        assert (new.overdue_at > old.overdue_at) == (action == "heartbeat")


@pytest.mark.parametrize(("ends", "trips"), [("sfff", True), ("ffsff", False)])
def test_the_breaker_judges_a_report_in_its_order(worker, ends, trips):
    breaker.set_breaker(3)
    add(len(ends))
    endings = zip(worker.poll_batch()["tasks"], ends, strict=True)
    tell(worker, "report", [ids(task) | {"s": COMPLETED, "f": FAILED}[e] for task, e in endings])
    assert bool(breaker.live()) == trips


def test_another_namespaces_worker_cannot_touch_the_leases(api, worker):
    add()
    item = ids(worker.poll()["task"]) | COMPLETED
    namespaces.create_namespace(deck.admin, "eu")
    stranger = api("worker", ["eu"], "eu")
    for action in ("report", "heartbeat", "renew-lease"):
        assert verdicts(tell(stranger, action, [item])) == [(404, "task_not_found")]


def test_too_many_items_are_refused_whole(worker):
    add()
    for most in (0, MOST_TASKS + 1):
        assert "max_tasks" in worker.poll_batch(most, status=422)["errors"]
    items = [ids(worker.poll()["task"]) | COMPLETED] * (MOST_TASKS + 1)
    for action in ("report", "heartbeat"):
        assert "more than 100 items" in tell(worker, action, items, status=422)["message"]
        assert tell(worker, action, []) == []
    assert Job.objects.get().state == "running"


def test_a_large_batch_takes_no_more_statements_than_a_small_one(worker, monkeypatch):
    sent, execute = [], psycopg.Cursor.execute
    monkeypatch.setattr(
        psycopg.Cursor, "execute", lambda *args, **kw: sent.append(args) or execute(*args, **kw)
    )

    def statements(size):
        add(size)
        sent.clear()
        items = list(map(ids, worker.poll_batch()["tasks"]))
        tell(worker, "heartbeat", items)
        tell(worker, "report", [items[0] | FAILED, *(item | COMPLETED for item in items[1:])])
        return len(sent)

    assert 0 < statements(2) >= statements(30)


def test_the_openapi_document_describes_the_items(api):
    schemas = api(None).read("/api/openapi.json")["components"]["schemas"]
    tasks = schemas["BatchReport"]["properties"]["tasks"]
    assert (tasks["maxItems"], tasks["items"]["$ref"].split("/")[-1]) == (100, "TaskOutcome")
