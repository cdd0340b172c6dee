"""A worker hangs up while its claim waits for a lock, so the claim wins a lease for nobody."""

import asyncio
import json

import pytest
from django.core.handlers.asgi import ASGIHandler

from queues import asgi
from queues.dispatch import workers
from queues.models import Job
from tests.support import wait_until
from tests.support.api import BATCH_POLL, POLL, VERSIONS
from tests.support.races import blocked, connect, uncommitted


@pytest.fixture
def worker(api):
    api().start()
    worker = api("worker")
    worker.register()
    return worker


def abandon_poll(worker, path=POLL, **fields):
    """Returns, once the server has done with it, what it sent."""
    body = json.dumps({"worker_id": "w", "task_queue": "default", **fields}).encode()
    headers = {**VERSIONS, "Authorization": f"Bearer {worker.token}", "Host": "testserver"}
    headers["Content-Type"] = "application/json"
    scope = {"type": "http", "method": "POST", "path": path, "query_string": b""}
    scope["headers"] = [(name.lower().encode(), text.encode()) for name, text in headers.items()]
    sent, hanging_up, heard = [], [], []

    async def receive():
        if not heard:
            heard.append("body")
            return {"type": "http.request", "body": body}
        await asyncio.to_thread(wait_until, lambda: hanging_up)
        heard.append("hang-up")
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    async def serve():
        await asgi.with_held_requests(ASGIHandler())(scope, receive, send)
        asgi.end_long_polls()

    with connect() as control:
        control.execute("LOCK deck_job")
        serving = blocked(asyncio.run, serve())
        hanging_up.append(True)
        wait_until(lambda: "hang-up" in heard)
    serving.result(30)
    return sent


def test_its_job_goes_back_uncharged(worker):
    assert abandon_poll(worker) == []

    job = Job.objects.get()
    assert (job.state, job.attempt, job.spent, job.first_started_at) == ("waiting", 1, 0, None)
    task = worker.poll()["task"]
    assert (task["attempt_number"], task["activity_attempt_id"]) == (1, f"{job.id}-2")


def test_a_whole_batch_goes_back_uncharged(api, worker):
    abandon_poll(worker)  # So that the two jobs' attempts differ.
    api().start()

    assert abandon_poll(worker, BATCH_POLL, max_tasks=5) == []

    jobs = Job.objects.order_by("id").values_list("state", "attempt", "spent")
    assert list(jobs) == [("waiting", 2, 0), ("waiting", 1, 0)]


def test_a_lease_that_an_earlier_copy_of_the_poll_delivered_stays(worker):
    task = worker.poll(poll_request_id="one")["task"]

    abandon_poll(worker, poll_request_id="one")

    assert worker.poll()["task"] is None
    assert worker.report(task, "complete")["recorded"]


def test_a_lease_that_a_later_copy_delivers_first_stays(worker, monkeypatch):
    tasks, give_back = [], workers.give_back_unsent

    def after_a_repeat(*arguments):
        tasks.append(worker.poll(poll_request_id="one")["task"])
        give_back(*arguments)

    monkeypatch.setattr(workers, "give_back_unsent", after_a_repeat)
    abandon_poll(worker, poll_request_id="one")

    assert worker.poll()["task"] is None
    assert worker.report(tasks[0], "complete")["recorded"]


def test_a_repeat_that_meets_the_giving_back_gets_a_new_lease(worker):
    lost = worker.poll(poll_request_id="one")["task"]

    with uncommitted(workers.give_back_unsent, {int(lost["task_id"]): 1}):
        repeat = blocked(worker.poll, poll_request_id="one")

    assert repeat.result(30)["task"]["activity_attempt_id"] == f"{lost['task_id']}-2"
