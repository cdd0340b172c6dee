"""The unmodified `durable-workflow` SDK, client and activity worker, against Deck."""

import asyncio
import threading
from collections import defaultdict

import pytest
from durable_workflow import Client, Worker, activity, errors

from queues import sweeper
from queues.models import Job
from tests.support import deck, wait_until

WAIT = {"timeout": 60, "poll_interval": 0.05}


class Sdk:
    """Runs the SDK's loop on a thread, so that tests can stay synchronous."""

    def __init__(self, url, make_token):
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.client = Client(url, token=make_token("operator"))
        self.worker_client = Client(url, token=make_token("worker"))
        self.workers, self.started, self.release = [], defaultdict(list), threading.Event()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(90)

    def start(self, name, *arguments, **options):
        options |= {"activity_type": name, "task_queue": "default", "input": list(arguments)}
        return self.run(self.client.start_activity(**options))

    def result(self, handle):
        return self.run(handle.result(**WAIT))

    def add_worker(self, name="sdk", **options):
        @activity.defn(name="echo")
        async def echo(*arguments):
            self.started["echo"].append(name)
            return list(arguments)

        @activity.defn(name="flaky")
        async def flaky():
            if (attempt := activity.context().info.attempt_number) < 3:
                raise ValueError
            return attempt

        @activity.defn(name="block")
        async def block(beat=False):
            self.started["block"].append(name)
            while not self.release.is_set():
                await asyncio.sleep(0.05)
                if beat:
                    await activity.context().heartbeat()
            return "released"

        async def launch():
            handlers = [echo, flaky, block]
            worker = Worker(
                self.worker_client,
                task_queue="default",
                activities=handlers,
                worker_id=name,
                **options,
            )
            self.workers.append((worker, asyncio.create_task(worker.run())))

        self.run(launch())
        wait_until(lambda: name in [worker.name for worker in deck.state().workers])

    async def close(self):
        self.release.set()
        for worker, running in self.workers:
            await worker.stop()
            await running
        self.workers.clear()
        await self.client.aclose()
        await self.worker_client.aclose()


@pytest.fixture
def sdk(site, make_token):
    sdk = Sdk(site.url, make_token)
    yield sdk
    sdk.run(sdk.close())
    sdk.loop.call_soon_threadsafe(sdk.loop.stop)


def test_a_pause_holds_the_sdks_worker_until_the_resume(sdk, api, site):
    sdk.add_worker()
    api().pause(reason="outage")
    handle = sdk.start("echo", "я", b"\0", {"n": 2**62})
    wait_until(lambda: site.waiting)
    described = sdk.run(sdk.client.describe_task_queue("default"))
    assert described.raw["activity_dispatch"]["reason"] == "outage"
    assert not sdk.started and Job.objects.get().attempt == 0

    api().resume()
    assert sdk.result(handle) == ["я", b"\0", {"n": 2**62}]
    assert sdk.run(sdk.client.list_activities()).activities[0].attempt_count == 1
    sdk.run(sdk.close())
    assert not deck.state().workers


def test_a_failing_activity_is_retried_until_its_attempts_run_out(sdk):
    sdk.add_worker()
    enough, too_few = (
        sdk.start("flaky", retry_policy={"max_attempts": most, "backoff_seconds": [0]})
        for most in (3, 2)
    )
    assert sdk.result(enough) == 3
    with pytest.raises(errors.DurableWorkflowError):
        sdk.result(too_few)
    assert sdk.run(too_few.describe()).closed_reason == "ValueError"


def test_a_cap_holds_across_a_worker_with_free_slots(sdk, api, site):
    api().limit(max_workers=2)
    handles = [sdk.start("block") for _ in range(4)]
    sdk.add_worker()
    wait_until(lambda: len(sdk.started["block"]) >= 2 and site.waiting)
    assert (deck.state().running, deck.state().waiting) == (2, 2)
    sdk.release.set()
    assert [sdk.result(handle) for handle in handles] == ["released"] * 4


@pytest.mark.slow  # The SDK backs off while its build is draining.
def test_a_drained_build_takes_nothing_until_it_is_resumed(sdk):
    sdk.add_worker("old", build_id="v1")
    sdk.run(sdk.client.drain_task_queue_build_id("default", "v1"))
    sdk.add_worker("new", build_id="v2")
    for _ in range(3):
        sdk.result(sdk.start("echo"))
    assert sdk.started["echo"] == ["new"] * 3

    sdk.run(sdk.client.drain_task_queue_build_id("default", "v2"))
    sdk.run(sdk.client.resume_task_queue_build_id("default", "v1"))
    sdk.result(sdk.start("echo"))
    assert sdk.started["echo"][-1] == "old"
    builds = sdk.run(sdk.client.list_task_queue_build_ids("default")).build_ids
    assert [build.drain_intent for build in builds] == ["active", "draining"]


def test_a_cancel_stops_an_activity_that_heartbeats(sdk):
    sdk.add_worker()
    handle = sdk.start(
        "block", True, heartbeat_timeout_seconds=60, start_to_close_timeout_seconds=600
    )
    wait_until(lambda: sdk.started["block"])
    sdk.run(handle.cancel(reason="wrong file"))
    wait_until(lambda: deck.state().counts["cancelled"] == 1)


def test_the_sdk_and_plain_json_can_share_a_job(sdk, api):
    handle, plain_worker = sdk.start("other"), api("worker")
    plain_worker.register()
    plain_worker.report(plain_worker.poll()["task"], "complete", result={"ok": True})
    assert sdk.result(handle) == {"ok": True}

    sdk.add_worker()
    api().start(activity_id="plain", input=[1, {"a": None}])
    assert sdk.result(sdk.client.get_activity_handle("plain")) == [1, {"a": None}]


def test_starting_a_workflow_says_that_it_is_not_supported(sdk):
    start = sdk.client.start_workflow(workflow_type="w", task_queue="default", workflow_id="w")
    with pytest.raises(errors.ServerError, match="not supported"):
        sdk.run(start)


@pytest.mark.slow
def test_a_silent_job_outlasts_the_zombie_timeout(sdk, api):
    api().limit(zombie_timeout_seconds=8)
    sweeper.start()
    try:
        sdk.add_worker()
        handle = sdk.start("block")
        wait_until(lambda: sdk.started["block"])
        began = Job.objects.get().started_at
        wait_until(lambda: (Job.objects.get().heartbeat_at - began).total_seconds() > 10, 60)
        sdk.release.set()
        assert sdk.result(handle) == "released"
    finally:
        sweeper.stop()


def test_the_sdk_runs_a_job_only_once_it_has_renewed_so_a_lost_lease_goes_back(sdk, api):
    sdk.add_worker(max_concurrent_activity_tasks=1)
    sdk.start("block")
    wait_until(lambda: sdk.started["block"])
    assert Job.objects.get().touched

    sdk.start("echo")
    lost = api("worker").poll("sdk")["task"]  # Its one slot is taken, so it never hears of this.
    api().pause()
    sdk.run(sdk.close())
    job = Job.objects.get()
    assert (str(job.id), job.state, job.spent) == (lost["task_id"], "waiting", 0)
