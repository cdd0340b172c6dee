"""The overview over HTTP, signed in, against the peer's list of queues."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from bench import seed
from bench.results import Row, against_best, interleaved
from bench.rig import Rig
from bench.site import Site


def overview(rig: Rig) -> Iterator[Row]:
    jobs = rig.size(1_000_000)
    with ExitStack() as stack:
        ours = stack.enter_context(rig.trial("deck"))
        seed.history(ours, jobs)
        requests = {"deck": partial(Site(ours).page_ms, "/")}
        for peer in rig.peers("steady-queue"):
            theirs = stack.enter_context(rig.trial(peer))
            seed.steady_queue_history(theirs, jobs)
            requests[peer] = partial(Site(theirs).page_ms, "/admin/steady_queue/queue/")
        found = interleaved(rig.rounds * 7, requests)
    yield against_best("Overview, 100 queues, 1,000,000 jobs", "ms", found, ["steady-queue"], 20)

    with rig.trial("deck") as trial:
        seed.history(trial, jobs // 10, queues=1000)
        found = interleaved(rig.rounds * 7, {"1,000 queues": partial(Site(trial).page_ms, "/")})
    yield Row("Overview, 1,000 queues", "ms", *found.values())
