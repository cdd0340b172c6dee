"""What keeps a queue from working that no hold explains. Every entrance shows the same."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from queues import names
from queues.models import Engine
from queues.models.engines import in_words
from queues.reports.findings import Finding
from queues.reports.gates import error_type
from queues.reports.stopping import Stopping, jobs_in
from queues.reports.unknown_tasks import remedy
from queues.wording.parts import counted, some_of

if TYPE_CHECKING:
    from queues.reports.queue_state import QueueState


class Trouble(NamedTuple):
    finding: Finding
    sentence: str  # Fit for a viewer.


def troubles(queue: "QueueState") -> Iterator[Trouble]:
    """The most urgent first. A held queue is meant to wait, so it needs no workers."""
    if broken := [gate.worker for gate in queue.gates if gate.worker.broken]:
        named = some_of([f"{worker.name} ({error_type(worker.broken)})" for worker in broken])
        said = f"The gate has failed in {named}: a pause or a resume may have no effect there."
        yield Trouble(Finding.BROKEN, said)
    if not (queue.holds or queue.only_paused_work) and (lacking := queue.engines_lacking_worker):
        yield _no_worker(queue, lacking)
    if not queue.holds and queue.unknown_tasks:
        yield _unknown_tasks(queue)
    if not queue.holds and (limits := queue.limit_progress) and limits.not_enforcing:
        yield Trouble(Finding.UNLIMITED, limits.message)
    if queue.overdue:
        yield Trouble(Finding.OVERDUE, _still_running(queue.overdue, "overdue job"))
    if queue.cancelling:
        yield Trouble(Finding.CANCELLING, _still_running(queue.cancelling, "cancelled job"))

    # Only a gate: the claim refuses Deck's own workers whether they are in touch or not.
    silent = [gate.worker.name for gate in queue.gates if gate.silent]
    said = f"No report from {some_of(silent)}." if silent else ""
    if not queue.holds and queue.gated_engines and not queue.live_workers:
        last = queue.last_waiting
        if not queue.workers and last and not last.jobs:  # As when they are scaled to zero.
            unseen = "Nothing waited when the last left, and Deck cannot see what has come since."
            yield Trouble(Finding.WORKERS_LEFT, f"{_no_gate(queue)} {unseen}")
        else:
            unseen = "Deck cannot see what waits or runs."
            yield Trouble(Finding.NO_LIVE_WORKER, f"{said or _no_gate(queue)} {unseen}")
        return
    if not queue.holds and queue.engines_without_gate:
        yield Trouble(Finding.NO_GATE, _no_gate(queue))
    if silent:
        yield Trouble(Finding.SILENT, said)


def _no_worker(queue: "QueueState", lacking: set[Engine]) -> Trouble:
    builds = sorted({worker.build for worker in queue.live_workers if worker.engine in lacking})
    if not builds:
        return Trouble(Finding.NO_WORKER, f"No {in_words(lacking, 'or')} worker is in touch.")
    named = some_of([build or "(unversioned)" for build in builds])
    subject = f"Build {named} is" if len(builds) == 1 else f"Builds {named} are"
    return Trouble(Finding.DRAINING, f"{subject} draining, and no other has a live worker.")


def _unknown_tasks(queue: "QueueState") -> Trouble:
    nobody = "No live worker outside a draining build" if queue.draining_count else "No live worker"
    sentences = (
        f"{nobody} knows {some_of(list(map(names.visible, tasks)))}. {remedy(engine, tasks)}"
        for engine, tasks in queue.unknown_tasks.items()
    )
    return Trouble(Finding.UNKNOWN_TASK, " ".join(sentences))


def _still_running(stopping: list[Stopping], noun: str) -> str:
    jobs, tasks = jobs_in(stopping), sorted({names.visible(some.task) for some in stopping})
    return (
        f"{counted(jobs, noun)} of {some_of(tasks)} {'is' if jobs == 1 else 'are'} still running."
    )


def _no_gate(queue: "QueueState") -> str:
    return f"No {in_words(queue.engines_without_gate, 'or')} gate connected."
