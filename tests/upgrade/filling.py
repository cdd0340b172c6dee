"""Fills a database through a release's own commands, pages and API, and notes what it answered."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support import wait_until
from tests.support.api import Api, queue_path
from tests.support.deck import PASSWORD
from tests.upgrade.people import Person

HELD_QUEUES = ["payments", "exports/EU west", "reports"]
DJANGO_QUEUES = ["emails", "throttled", "interrupted", "late", *HELD_QUEUES]
# As much as strict JSON allows.
AWKWARD = [2**200, 0.1, "a\0b", "\ud800", {"z": "é😀", "a": None}]
LARGE = ["large", *range(20_000)]
TOKENS = {
    "root": ["--role=admin"],
    "runner": ["--role=worker", "--expires=90d"],
    "billing-only": ["--role=viewer", "--namespace=billing"],
    "leaked": ["--role=operator"],
}


@dataclass
class Filled:
    url: str
    folder: Path  # Where the workload is, and its results' ids.
    tokens: dict = field(default_factory=dict)
    cookies: dict = field(default_factory=dict)  # Those of on-call's session.
    lease: dict = field(default_factory=dict)  # The task that an HTTP worker is still running.
    preview: str = ""  # The confirm step of a retry of the failed Django job.
    answers: dict = field(default_factory=dict)  # What the API said last, by path.
    results: dict = field(default_factory=dict)  # The Django results, by the workload's names.

    def job_id(self, name):
        return json.loads((self.folder / "result-ids.json").read_text())[name].partition("-")[0]


def fill(old, url, folder):
    filled = Filled(url, folder)
    server = old.serve(DECK_PASSWORD=PASSWORD)
    filled.tokens = _add_people_and_tokens(old)
    with (
        Api(filled.tokens["root"], server.url) as api,
        Api(filled.tokens["runner"], server.url) as runner,
        Person(server.url) as person,
    ):
        _set_controls(api)
        old.shell("import workload; workload.enqueue_early()")
        worker = old.worker(*DJANGO_QUEUES)
        filled.lease = _run_http_jobs(api, runner)
        _register_gate(api, runner)
        _fill_second_namespace(api)
        _wait_for_django_jobs(api)

        person.sign_in("on-call")
        person.confirm(person.preview("cancel", filled.job_id("cancelled")), "Sent twice")
        filled.preview = person.preview("retry", filled.job_id("failed"))
        filled.cookies = dict(person.cookies)
        filled.answers = {path: api.read(path) for path in _paths(api)}
    # In this order, so that no sweep is left to take the killed worker's lease for a zombie.
    server.stop()
    worker.kill_all()
    # Nor to fold these jobs' counts.
    filled.results = old.results(first="workload.enqueue_late()")
    return filled


def tasks_in(api, queue):
    """How many jobs are scheduled, waiting and running."""
    counts = api.read(queue_path(queue))["stats"]["activity_tasks"]
    return counts["scheduled_count"], counts["ready_count"], counts["leased_count"]


def _add_people_and_tokens(old):
    people = [
        old.start("deck", "user", "create", *arguments, env={"DECK_PASSWORD": PASSWORD})
        for arguments in (
            ["on-call", "--role=operator"],
            ["accountant", "--role=viewer", "--namespace=billing"],
        )
    ]
    commands = [["create", name, *options] for name, options in TOKENS.items()]
    output = old.shell(
        "from django.core.management import call_command\n"
        f"for arguments in {[*commands, ['revoke', 'leaked']]}:\n"
        "    call_command('deck_token', *arguments)"
    )
    for person in people:
        person.finish()
    secrets = [line for line in output.splitlines() if line.startswith("deck_")]
    return dict(zip(TOKENS, secrets, strict=True))


def _set_controls(api):
    api.limit("emails", max_workers=4, max_attempts=2, reason="Mail server is small")
    api.pause("emails", reason="Over already")
    api.resume("emails")
    api.limit("throttled", max_attempts=2, rate_limit=1, rate_period_seconds=3600)
    api.limit("interrupted", max_attempts=2, zombie_timeout_seconds=5)
    api.limit("images", zombie_timeout_seconds=86_400)
    api.limit("exports/EU west", active=False, reason="Disk is full")
    api.pause("payments", reason="Vendor <down> é")
    api.pause("payments", key="deploy", duration_seconds=3600)
    api.pause("payments", key="deploy", duration_seconds=86_400, reason="Deploying 7")

    now = datetime.now(UTC)
    start = f"{now - timedelta(hours=1):%Y-%m-%d %H:%M}"
    open_now = {"task_queue": "reports", "start": start, "duration": "1d", "time_zone": "UTC"}
    api.send_to("/api/windows", **open_now, reason="Rebuilding an index")
    hour = (now.hour + 12) % 24
    nightly = {"cron": f"0 {hour} * * *", "until": f"{hour:02}:30", "time_zone": "Europe/Berlin"}
    api.send_to("/api/windows", **nightly, all_queues=True, reason="Nightly backup")


def _run_http_jobs(api, runner):
    def leased(name, **fields):
        api.start("images", activity_id=name, **fields)
        return runner.poll("resizer", "images")["task"]

    failure = {"type": "TooDark", "message": "No light é", "stack_trace": "line 1\nline 2"}
    runner.register("resizer", "images", build_id="v2", supported_activity_types=["echo"])
    runner.report(leased("succeeded", input=AWKWARD), "complete", result=[LARGE, AWKWARD])
    runner.report(leased("failed", input=LARGE), "fail", failure=failure)
    tomorrow = {"max_attempts": 3, "backoff_seconds": [86_400]}
    runner.report(leased("retrying", retry_policy=tomorrow), "fail", failure=failure)
    lease = leased("running", business_key="order-7", start_to_close_timeout_seconds=86_400)
    runner.report(lease, "heartbeat")
    api.start("images", activity_id="cancelled")
    api.send_to("/api/activities/cancelled/cancel", reason="Not needed")
    api.start("images", activity_id="waiting", input=[LARGE, AWKWARD])

    runner.register("old-resizer", "images", build_id="v1")
    api.send_to(queue_path("images", "/build-ids/drain"), build_id="v1")
    return lease


def _register_gate(api, runner):
    queues = {"orders": {"stopped_for": [], "running": 2, "backlog": 0}}
    runner.send_to("/api/gates/report", worker_id="rq-1", engine="rq", sequence=7, queues=queues)
    api.pause("orders", reason="Warehouse is closed")


def _fill_second_namespace(api):
    api.send_to("/api/namespaces", 201, name="billing", description="Money", retention_days=30)
    job = {"activity_id": "invoice", "activity_type": "echo", "task_queue": "invoices"}
    api.send_to("/api/activities?namespace=billing", 201, **job)
    api.send_to("/api/namespaces/billing/activity-dispatch/pause", reason="Year-end close")


def _wait_for_django_jobs(api):
    wanted = {"emails": (2, 0, 0), "throttled": (0, 1, 0), "interrupted": (0, 0, 1)}
    wait_until(lambda: {queue: tasks_in(api, queue) for queue in wanted} == wanted, timeout=90)


def _paths(api):
    """Those whose answers stay as they are while no worker runs."""
    queues = ["emails", "throttled", "images", "orders", *HELD_QUEUES]
    activities = api.read("/api/activities")["activities"]
    return [
        "/api/namespaces",
        "/api/windows",
        "/api/task-queues?namespace=billing",
        "/api/activities",
        "/api/activities/invoice?namespace=billing",
        *(f"/api/activities/{one['activity_id']}" for one in activities),
        *(queue_path(queue, tail) for queue in queues for tail in ("", "/limits")),
        queue_path("images", "/build-ids"),
    ]
