"""Every route that reads, at 10,000,000 jobs against 1,000.

The routes come from Deck's URL configuration, so a new one is timed without being named here.
If it needs a query or cannot be timed, the scenario fails until `QUERIES` or `LEFT_OUT` says so.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial

import httpx

from bench import seed
from bench.results import Row, interleaved
from bench.rig import Rig
from bench.site import Site, milliseconds

REQUESTS_PER_ROUND = 7
QUEUE, PAUSED = "queue=queue-1", "queue=queue-2"
JOB_LISTS = [
    "state=failed",
    "state=waiting&after={deep_waiting}.0",
    "state=succeeded&after={deep_succeeded}.0",
]
JOB_SEARCHES = [
    f"state=waiting&{wanted}"
    for wanted in (QUEUE, "task={task}", "group={group}", "argument=absent")
]
ABOUT_A_QUEUE = [
    *("/queue/", "/queue/charts/", "/queue/remove/", "/activate/", "/deactivate/", "/trial/end/"),
    *("/api/task-counts", "/api/history", "/api/activity/recent"),
]
# Any other route is fetched with no query.
QUERIES = {
    **{route: [QUEUE] for route in ABOUT_A_QUEUE},
    "/jobs/": JOB_LISTS + JOB_SEARCHES,
    "/api/jobs": JOB_LISTS + JOB_SEARCHES,
    "/api/jobs/find": ["id={job_id}"],
    "/failures/": ["", QUEUE],
    "/api/failures": ["", QUEUE],
    "/activity/": ["", QUEUE],
    "/api/activity": ["", QUEUE],
    "/pause/": [QUEUE, "task={task}", "group={group}"],
    "/limits/": [QUEUE, "task={task}", "group={group}"],
    "/resume/": [PAUSED],
    "/resume/estimate/": [PAUSED],
}
LEFT_OUT = [
    r"/(login|logout|sign-in|sign-out|password|sso|sso/callback)/|/favicon.ico",  # No jobs in them.
    r"/admin/(?!(auth|queues)/\w+/$).+",  # Of the admin, only its index and its lists are timed.
    r"/(pause|resume)/several/",  # Only a posted form opens these.
    # These confirm a change to a worker or to what it declares, and no worker runs here.
    r"/(builds/(drain|resume)|(workers|engines)/forget|schedules/(run|switch-on|switch-off))/",
]


def _values(site: Site) -> dict[str, object]:
    """Makes one of each thing that a route can name."""

    def post(path: str, **body: object) -> dict:
        return site.api.post(f"/api/{path}", json=body).raise_for_status().json()

    def moment(table: str, state: str, column: str, share: float) -> int:
        return site.trial.one(
            f"SELECT (extract(epoch FROM percentile_disc({share}) WITHIN GROUP (ORDER BY {column}))"
            f" * 1e6)::bigint FROM {table} WHERE state = '{state}'"
        )[0]

    # Four fifths of the way through their lists.
    deep = {
        "deep_waiting": moment("deck_job", "waiting", "ready_at", 0.8),
        "deep_succeeded": moment("deck_finished_job", "succeeded", "finished_at", 0.2),
    }
    site.control_ms("queue-2", "pause")
    post("activities", activity_id="one", activity_type="sum", task_queue="queue-3")
    window = post(
        "windows", task_queue="queue-3", start="2100-01-01 00:00", duration="1h", time_zone="UTC"
    )
    return deep | {
        "namespace": "default",
        "task_queue": "queue-1",
        "task": seed.TASK,
        "group": "customer:1",
        "activity_id": "one",
        "job_id": site.trial.one("SELECT max(id) FROM deck_job WHERE queue = 'queue-1'")[0],
        "repair_id": post(
            "repairs", action="retry", filter={"state": "failed", "queue": "queue-1"}
        )["id"],
        "window_id": window["window"]["id"],
    }


def _get(site: Site, path: str) -> httpx.Response:
    return (site.api if path.startswith(("/api/", "/metrics")) else site.browser).get(path)


def _requests(site: Site) -> dict[str, Callable[[], float]]:
    routes = json.loads(site.trial.run("bench.systems", "routes", "readable", "{}"))
    if gone := QUERIES.keys() - routes:
        raise AssertionError(f"These are no longer routes: {sorted(gone)}")
    values = _values(site)
    names = [
        f"{route}?{query}".removesuffix("?")
        for route in routes
        if not any(re.fullmatch(pattern, route) for pattern in LEFT_OUT)
        for query in QUERIES.get(route, [""])
    ]
    paths = {name: name.format_map(values) for name in names}
    answers = {name: _get(site, path) for name, path in paths.items()}
    if refused := {name: one.status_code for name, one in answers.items() if not one.is_success}:
        raise AssertionError(f"Add these to QUERIES or LEFT_OUT: {refused}")
    for query in JOB_LISTS:
        if answers[f"/jobs/?{query}"].text.count("<tr") < 50:
            raise AssertionError(f"/jobs/?{query} is not a full page of jobs.")

    def get(path: str) -> float:
        return milliseconds(_get(site, path))

    def pause() -> float:
        site.control_ms("queue-4", "resume")
        return site.control_ms("queue-4", "pause")

    return {f"`{name}`": partial(get, path) for name, path in paths.items()} | {
        "Pause, by API": pause
    }


def page_scale(rig: Rig) -> Iterator[Row]:
    with rig.trial("deck") as small, rig.trial("deck") as large:
        seed.history(small, 1000)
        at_small = _requests(Site(small))  # Before the long wait, in case a route is refused.
        seed.history(large, rig.size(10_000_000))
        at_large = _requests(Site(large))
        for name in at_small:
            found = interleaved(
                rig.rounds * REQUESTS_PER_ROUND, {"small": at_small[name], "large": at_large[name]}
            )
            work = f"{name}, 10,000,000 jobs"
            yield Row(work, "ms", found["large"], "1,000 jobs", found["small"], 1 / 1.5)
