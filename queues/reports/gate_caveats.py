"""What gates leave unsaid of their jobs, in words."""

from collections.abc import Collection, Iterator

from queues.models import Engine
from queues.models.engines import in_words
from queues.reports.queue_state import QueueState


def unreported(queues: Collection[QueueState]) -> Iterator[str]:
    """Why outcomes may be missing."""
    if uncounted := {engine for queue in queues for engine in queue.gate_jobs.uncounted}:
        yield (
            f"Some {in_words(uncounted)} gates do not report how their jobs end, so those are "
            "not counted. Upgrade the gates to count them."
        )
    absent = {engine for queue in queues for engine in queue.engines_without_gate}
    absent |= {Engine(g.worker.engine) for queue in queues for g in queue.gates if g.silent}
    if absent:
        yield f"Some {in_words(absent)} gates are not in touch, so jobs may be ending uncounted."
    if any(Engine.KAFKA in queue.engines for queue in queues):
        yield "A Kafka gate counts records, and does not see whether handling them failed."


def untimed(queue: QueueState) -> Iterator[str]:
    if Engine.CELERY in queue.engines:
        yield "Celery does not record when a task was sent, so its waits are unknown."
