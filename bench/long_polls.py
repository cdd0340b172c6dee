"""What long polls cost, and how fast HTTP workers go: `python -m bench.long_polls`.

It times the overview page on an idle `deck serve`, then with 1,000 workers' polls waiting on ten
paused queues, then idle again. Last, it times poll-and-complete cycles.
"""

import asyncio
import json
import resource
import time
import uuid
from collections.abc import Awaitable, Callable
from statistics import median
from typing import Any

import click

from bench import rig
from bench.site import Site
from queues.api import contracts

POLL = "worker/activity-tasks/poll"
QUEUES = 10
CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
        AND pid <> pg_backend_pid()
"""
# Registering a thousand workers over HTTP would take much of the run.
CLONE_WORKER = """
    INSERT INTO deck_worker (
        namespace, name, engine, host, build, queues, details, last_seen_at, silent_after_seconds
    )
    SELECT namespace, 'paused-' || n, engine, host, build,
        jsonb_build_array('paused-' || mod(n, %s)), details, last_seen_at, silent_after_seconds
    FROM deck_worker, generate_series(0, %s - 1) n
"""
ADD_JOBS = """
    SELECT deck_enqueue_one(
        'default', 'http', %s, 'echo', '[1]', 0, false, 0, NULL, NULL, NULL, NULL,
        gen_random_uuid()::text
    ) FROM generate_series(1, %s::integer)
"""
SUCCEEDED = "SELECT count(*) FROM deck_finished_job WHERE queue = %s AND state = 'succeeded'"


class Caller:
    """One keep-alive connection. An HTTP library would take more of the machine than Deck does."""

    def __init__(self, port: int, token: str) -> None:
        self.port, self.token = port, token

    async def __aenter__(self) -> "Caller":
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port)
        return self

    async def __aexit__(self, *error: object) -> None:
        self.writer.close()

    async def post(self, path: str, **body: Any) -> dict[str, Any]:
        content = json.dumps(body)
        lines = [
            f"POST /api/{path} HTTP/1.1",
            "Host: localhost",
            f"Authorization: Bearer {self.token}",
            *(
                f"{plane.header}: {plane.version}"
                for plane in (contracts.CONTROL, contracts.WORKER)
            ),
            "Content-Type: application/json",
            f"Content-Length: {len(content)}",
        ]
        self.writer.write("\r\n".join([*lines, "", content]).encode())
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        length = int(head.partition(b"content-length:")[2].split()[0])
        answer = await self.reader.readexactly(length)
        if not head.startswith(b"http/1.1 20"):
            raise RuntimeError(f"{path}: {answer.decode()}")
        return json.loads(answer)


class PollingSite(Site):
    async def post(self, role: str, path: str, **body: Any) -> dict[str, Any]:
        async with Caller(self.port, self.tokens[role]) as caller:
            return await caller.post(path, **body)

    def add_jobs(self, queue: str, count: int) -> None:
        self.trial.database.execute(ADD_JOBS, [queue, count])

    def measure(self, label: str, seconds: float) -> float:
        """Print a row of figures, and return the page's median time."""
        times, until = [], time.monotonic() + seconds
        while time.monotonic() < until:
            times.append(self.page_ms("/"))
        processes = [self.server, *self.server.children()]
        used = rig.cpu_seconds(processes)
        time.sleep(2)
        cpu = (rig.cpu_seconds(processes) - used) / 2
        slow = sorted(times)[int(len(times) * 0.95)]
        click.echo(
            f"{label:<18} page {median(times):5.1f} ms (95%: {slow:5.1f})"
            f"  threads {sum(process.num_threads() for process in processes):3}"
            f"  database connections {self.trial.one(CONNECTIONS)[0]:3}"
            f"  web CPU at rest {cpu:4.0%}"
        )
        return median(times)


async def long_polls(site: PollingSite, polls: int, seconds: float) -> None:
    await site.post("worker", "worker/register", worker_id="probe", task_queue="probe")
    site.trial.database.execute(CLONE_WORKER, [QUEUES, polls])
    for number in range(QUEUES):
        await site.post("operator", f"task-queues/paused-{number}/activity-dispatch/pause")
        site.add_jobs(f"paused-{number}", 1)
    before = site.measure("idle", seconds)

    waiting = [
        asyncio.create_task(
            site.post(
                "worker",
                POLL,
                worker_id=f"paused-{n}",
                task_queue=f"paused-{n % QUEUES}",
                poll_request_id=f"request-{n}",
                timeout_seconds=60,
            )
        )
        for n in range(polls)
    ]
    await asyncio.sleep(2)
    for _ in range(10):  # Polls run in order, so these return once the earlier ones are waiting.
        await site.post("worker", POLL, worker_id="probe", task_queue="probe", timeout_seconds=0)
    loaded = await asyncio.to_thread(site.measure, f"{polls:,} long polls", seconds)
    if any(poll.done() for poll in waiting):
        raise AssertionError("A poll was answered, so not all were waiting.")

    wakes = []
    for number in range(QUEUES):
        began = time.perf_counter()
        await site.post("operator", f"task-queues/paused-{number}/activity-dispatch/resume")
        [woken], waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
        wakes.append((time.perf_counter() - began) * 1000)
        if woken.result()["task"] is None:
            raise AssertionError("A resume did not hand out its job.")
    for poll in waiting:
        poll.cancel()
    await asyncio.sleep(1)
    for number in range(QUEUES):  # The same page as before.
        await site.post("operator", f"task-queues/paused-{number}/activity-dispatch/pause")
    after = site.measure("idle again", seconds)
    click.echo(f"Beside them the page takes {2 * loaded / (before + after):.2f} times as long.")
    click.echo(f"From sending a resume to a long poll's lease: {median(wakes):.0f} ms (median).")


async def one_at_a_time(caller: Caller, name: str, queue: str) -> int:
    done, me = 0, {"worker_id": name, "task_queue": queue}
    while task := (await caller.post(POLL, **me, timeout_seconds=0))["task"]:
        path = f"worker/activity-tasks/{task['task_id']}/complete"
        attempt = task["activity_attempt_id"]
        await caller.post(path, activity_attempt_id=attempt, lease_owner=name, result=1)
        done += 1
    return done


async def drain(
    site: PollingSite, workers: int, jobs: int, work: Callable[[Caller, str, str], Awaitable[int]]
) -> float:
    """Jobs a second. `work` empties the queue, and says how many jobs it completed."""
    queue, token = f"drain-{uuid.uuid4().hex[:8]}", site.tokens["worker"]
    site.add_jobs(queue, jobs)

    async def worker(name: str) -> int:
        async with Caller(site.port, token) as caller:
            await caller.post("worker/register", worker_id=name, task_queue=queue)
            return await work(caller, name, queue)

    began = time.perf_counter()
    done = sum(await asyncio.gather(*(worker(f"{queue}-{n}") for n in range(workers))))
    rate = jobs / (time.perf_counter() - began)
    [stored] = site.trial.one(SUCCEEDED, queue)
    if not done == stored == jobs:
        raise AssertionError(f"Of {jobs} jobs, {done} were completed and {stored} are stored so.")
    return rate


@click.command()
@click.option("--polls", default=1000, show_default=True)
@click.option("--jobs", default=1000, show_default=True, help="For the cycles.")
@click.option("--seconds", default=3.0, show_default=True, help="For each page timing.")
def main(polls: int, jobs: int, seconds: float) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(polls + 1024, most_files), most_files))
    with rig.start(rounds=1, scale=1) as started, started.trial("deck") as trial:
        site = PollingSite(trial)
        asyncio.run(long_polls(site, polls, seconds))
        for workers, count in ((1, jobs // 3), (8, jobs)):
            rate = asyncio.run(drain(site, workers, count, one_at_a_time))
            click.echo(f"Poll and complete, {workers} at a time: {rate:,.0f} cycles a second.")


if __name__ == "__main__":
    main()
