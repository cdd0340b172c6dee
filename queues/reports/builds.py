"""The builds that serve a queue, and which of them are draining."""

from dataclasses import dataclass, field
from datetime import datetime

from queues.models import BuildDrain, Worker
from queues.models.engines import GATED
from queues.reports.queue_state import QueueState


@dataclass
class Build:
    name: str  # Empty for unversioned workers.
    drain: BuildDrain | None = None
    live: list[Worker] = field(default_factory=list)
    silent: list[Worker] = field(default_factory=list)

    @property
    def workers(self) -> list[Worker]:
        return self.live + self.silent

    @property
    def last_seen_at(self) -> datetime | None:
        return max((worker.last_seen_at for worker in self.workers), default=None)

    @property
    def first_seen_at(self) -> datetime | None:
        return min((worker.first_seen_at for worker in self.workers), default=None)


def builds_of(state: QueueState) -> list[Build]:
    """By name. A draining build stays without workers. Gates are left out: they make no claims."""
    drains = BuildDrain.objects.filter(namespace=state.namespace, queue=state.name)
    builds = {drain.build: Build(drain.build, drain) for drain in drains}
    for worker in state.workers:
        if worker.engine not in GATED:
            build = builds.setdefault(worker.build, Build(worker.build))
            (build.silent if worker.is_silent(state.at) else build.live).append(worker)
    return [builds[name] for name in sorted(builds)]
