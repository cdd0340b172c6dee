"""What a list of jobs can speak for: Deck never stores a gated engine's jobs."""

from collections.abc import Sequence
from typing import NamedTuple

from queues.access import Principal
from queues.db.targets import Target
from queues.models import Engine
from queues.reports.gate_caveats import unreported
from queues.reports.names import UnknownName, unknown_name
from queues.reports.queue_state import QueueState


class Coverage(NamedTuple):
    unknown_name: UnknownName | None
    left_out: set[Engine]
    stores_jobs: bool  # False where gated engines are the only ones.
    failures_known: bool
    unreported: list[str]  # Why not, in sentences.


def coverage_of(principal: Principal, target: Target, read: Sequence[QueueState]) -> Coverage:
    """For the queue in the filter, or else the namespace. `read` has at least those queues."""
    queues = [queue for queue in read if target.queue in (None, queue.name)]
    left_out = {engine for queue in queues for engine in queue.gated_engines}
    return Coverage(
        unknown_name(principal, target),
        left_out,
        not left_out or any(queue.engines and queue.stores_jobs for queue in queues),
        all(queue.failures_known for queue in queues),
        list(unreported(queues)),
    )
