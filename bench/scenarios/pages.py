"""Pages and controls over HTTP, signed in, at small and large sizes."""

from collections.abc import Callable, Iterator
from functools import partial

from bench import seed
from bench.results import Row, interleaved
from bench.rig import Rig
from bench.site import Site, milliseconds

REQUESTS_PER_ROUND = 15


def overview(rig: Rig) -> Iterator[Row]:
    jobs = rig.size(1_000_000)
    with rig.trial("deck") as ours, rig.trial("steady-queue") as theirs:
        seed.history(ours, jobs)
        seed.steady_queue_history(theirs, jobs)
        found = interleaved(
            rig.rounds * 7,
            {
                "deck": partial(Site(ours).page_ms, "/"),
                "steady-queue": partial(Site(theirs).page_ms, "/admin/steady_queue/queue/"),
            },
        )
    work = "Overview, 100 queues, 1,000,000 jobs"
    yield Row(work, "ms", found["deck"], "steady-queue", found["steady-queue"], 20, is_peer=True)

    with rig.trial("deck") as trial:
        seed.history(trial, jobs // 10, queues=1000)
        found = interleaved(rig.rounds * 7, {"1,000 queues": partial(Site(trial).page_ms, "/")})
    yield Row("Overview, 1,000 queues", "ms", *found.values())


def _requests(site: Site) -> dict[str, Callable[[], float]]:
    """The deep pages start four fifths of the way through lists of equal page length."""
    waiting, succeeded = (
        site.trial.one(
            f"SELECT (extract(epoch FROM min({column}) + (max({column}) - min({column})) * {share})"
            f" * 1e6)::bigint FROM {table}"
        )[0]
        for table, column, share in (
            ("deck_job", "ready_at", 0.8),
            ("deck_finished_job", "finished_at", 0.2),
        )
    )

    def pause() -> float:
        site.control_ms("queue-1", "resume")
        return site.control_ms("queue-1", "pause")

    pages = {
        "Overview": "/",
        "Queue page": "/queue/?queue=queue-1",
        "Failed jobs": "/jobs/?state=failed",
        "Waiting jobs, deep page": f"/jobs/?state=waiting&after={waiting}.0",
        "Succeeded jobs, deep page": f"/jobs/?state=succeeded&after={succeeded}.0",
        "Failures": "/failures/",
        "Activity": "/activity/",
        "Audit in the admin": "/admin/queues/auditentry/",
    }
    for path in pages.values():
        if "/jobs/" in path and site.browser.get(path).text.count("<tr") < 50:
            raise AssertionError(f"{path} is not a full page of jobs.")
    return {name: partial(site.page_ms, path) for name, path in pages.items()} | {
        "`/metrics`": lambda: milliseconds(site.api.get("/metrics")),
        "Pause, by API": pause,
    }


def page_scale(rig: Rig) -> Iterator[Row]:
    with rig.trial("deck") as small, rig.trial("deck") as large:
        seed.history(small, 1000)
        seed.history(large, rig.size(10_000_000))
        at_small, at_large = _requests(Site(small)), _requests(Site(large))
        for name in at_small:
            found = interleaved(
                rig.rounds * REQUESTS_PER_ROUND, {"small": at_small[name], "large": at_large[name]}
            )
            work = f"{name}, 10,000,000 jobs"
            yield Row(work, "ms", found["large"], "1,000 jobs", found["small"], 1 / 1.5)
