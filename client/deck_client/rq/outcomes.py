"""What an RQ worker knows of its jobs: how each ended, and what waits."""

import json
import mmap
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from time import monotonic
from typing import TYPE_CHECKING, Any

import rq
from rq import Queue
from rq.job import Job, JobStatus

from deck_client.gate.totals import FAILED, LONGEST_NAME, RETRIED, SUCCEEDED, Error, Totals

if TYPE_CHECKING:
    from rq.worker import BaseWorker
else:
    BaseWorker = object  # RQ 1 lacks it, and must get as far as being refused

ASKED_TO_RETRY = Error("rq.job.Retry", "The job returned a Retry.")
NOTE_BYTES = 128 * 1024  # more than a shortened error takes, however it is escaped


class Outcomes:
    """A forked work horse notes how its job ended in shared memory, and its parent counts it."""

    def __init__(self) -> None:
        self.totals = Totals()
        self._note = mmap.mmap(-1, NOTE_BYTES)
        self._job: Job | None = None

    @contextmanager
    def counting(self, job: Job, queue: Queue) -> Iterator[None]:
        self._job, began = job, monotonic()
        self._write("", "", None)
        try:
            yield
        finally:
            self._job = None
            outcome, task, noted = self._read()
            error = noted and Error(*noted)
            if error == ASKED_TO_RETRY and outcome == RETRIED:  # That trips no breaker.
                self.totals.add(queue.name, outcome, task, error)
            elif outcome:
                self.totals.ended(queue.name, outcome, task, error, job=job.id, began=began)

    def began(self, job: Job) -> None:
        """The horse gives the name, because asking for it unpickles the job's arguments."""
        self._write("", (job.func_name or "")[:LONGEST_NAME], None)

    def ended(self, job: Job, outcome: str, error: Error | None = None) -> None:
        if self._job and self._job.id == job.id:  # RQ also fails jobs that other workers left
            self._write(outcome, self._read()[1], error and error.shortened())

    def _write(self, outcome: str, task: str, error: Error | None) -> None:
        note = json.dumps([outcome, task, error]).encode() + b"\n"
        self._note[: len(note)] = note

    def _read(self) -> Any:
        return json.loads(self._note[: self._note.find(b"\n", 0)])


class CountingMixin(BaseWorker):
    _outcomes: Outcomes | None = None

    def _start_counting(self) -> Totals | None:
        """None for a spawned work horse, which shares no memory with its parent."""
        if isinstance(self, getattr(rq, "SpawnWorker", ())):
            return None
        self._outcomes = Outcomes()
        return self._outcomes.totals

    def execute_job(self, job: Job, queue: Queue) -> None:
        with self._outcomes.counting(job, queue) if self._outcomes else nullcontext():
            super().execute_job(job, queue)

    def prepare_job_execution(self, job: Job, *args: Any, **kwargs: Any) -> None:
        super().prepare_job_execution(job, *args, **kwargs)
        if self._outcomes:
            self._outcomes.began(job)

    def handle_job_success(self, job: Job, *args: Any, **kwargs: Any) -> None:
        super().handle_job_success(job, *args, **kwargs)
        if self._outcomes:
            self._outcomes.ended(job, SUCCEEDED)

    def handle_job_failure(self, job: Job, *args: Any, **kwargs: Any) -> None:
        raised, said = sys.exc_info()[1], kwargs.get("exc_string", "")
        super().handle_job_failure(job, *args, **kwargs)
        # With no exception, this is the parent, and its horse has died.
        self._failed(job, Error.of(raised, said) if raised else Error("worker_crashed", said))

    def handle_job_retry(self, job: Job, *args: Any, **kwargs: Any) -> None:
        super().handle_job_retry(job, *args, **kwargs)
        self._failed(job, ASKED_TO_RETRY)

    def _failed(self, job: Job, error: Error) -> None:
        status = job.get_status(refresh=False)
        if self._outcomes and status != JobStatus.STOPPED:  # someone asked for that
            self._outcomes.ended(job, FAILED if status == JobStatus.FAILED else RETRIED, error)


def figures(queue: Queue) -> dict[str, float]:
    found: dict[str, float] = {"scheduled": queue.scheduled_job_registry.get_job_count(False)}
    # Not `queue.get_jobs`, which removes the ids of jobs that it does not find.
    first = queue.job_class.fetch_many(queue.get_job_ids(0, 1), queue.connection, queue.serializer)
    if first and first[0] and (enqueued_at := first[0].enqueued_at):
        waited = datetime.now(UTC) - enqueued_at.replace(tzinfo=UTC)
        found["oldest_wait_seconds"] = max(0.0, round(waited.total_seconds(), 3))
    return found
