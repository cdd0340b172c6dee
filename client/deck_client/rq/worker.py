"""The worker classes, which take jobs only from queues that the gate lets through."""

import mmap
import time
import uuid
from collections.abc import Sequence
from typing import Any

import rq
from redis import ConnectionError as RedisConnectionError
from redis import RedisError
from rq import Queue, SimpleWorker, Worker
from rq.exceptions import DequeueTimeout
from rq.job import Job

from deck_client.gate import MAX_WORKERS, RATE_LIMIT, Gate, Status, switched_off
from deck_client.gate.attempts import BREAKER
from deck_client.gate.libraries import require_version
from deck_client.gate.totals import Totals
from deck_client.rq.outcomes import CountingMixin, figures
from deck_client.rq.throttling import Throttling

OLDEST, NEWEST = "2", "3"
# A blocking pop cannot be called back, and a pause is confirmed only once it has ended.
POP_SECONDS = 0.05
# Longer than any outage that a worker would sit through before it repeats a put-back.
RECEIPT_SECONDS = 7 * 24 * 3600


class GateMixin(CountingMixin):
    """Put this before any RQ worker class to gate it."""

    _engine: "_Engine | None" = None
    _off = False

    def work(self, *args: Any, **kwargs: Any) -> bool:
        # Not in __init__: RQ also builds worker objects just to list them.
        self._off = switched_off()
        if self._off:
            return super().work(*args, **kwargs)
        require_version(rq, OLDEST, NEWEST)
        self._engine = _Engine(self.name, self.queues, self.queue_class, self._start_counting())
        self._engine.gate.start()
        try:
            return super().work(*args, **kwargs)
        finally:
            self._engine.close()

    def dequeue_job_and_maintain_ttl(self, *args: Any, **kwargs: Any) -> tuple[Job, Queue] | None:
        if self._off:
            return super().dequeue_job_and_maintain_ttl(*args, **kwargs)
        assert self._engine, "a gated worker dequeues only inside work()"
        plain, self.queue_class = self.queue_class, self._engine.queue_class
        try:
            return super().dequeue_job_and_maintain_ttl(*args, **kwargs)
        finally:
            self.queue_class = plain

    def prepare_job_execution(self, *args: Any, **kwargs: Any) -> None:
        super().prepare_job_execution(*args, **kwargs)
        if self._engine:  # absent in a spawned work horse; its job then confirms by ending
            self._engine.job_started()

    def execute_job(self, job: Job, queue: Queue) -> None:
        assert self._engine or self._off, "a gated worker executes only inside work()"
        try:
            super().execute_job(job, queue)
        finally:
            if self._engine:
                self._engine.job_ended()


class GatedWorker(GateMixin, Worker):
    """RQ's default worker, which forks for each job."""


class GatedSimpleWorker(GateMixin, SimpleWorker):
    """RQ's worker that runs jobs in its own process."""


class _Engine:
    def __init__(
        self, name: str, queues: Sequence[Queue], queue_class: type[Queue], totals: Totals | None
    ) -> None:
        self._queues = {queue.name: queue for queue in queues}
        self._plain = queue_class
        self._popping: Sequence[Queue] = ()
        self._taken_from: str | None = None
        self._unthrottled: str | None = None  # the same, if it had no limit then
        self._overtaken: tuple[Job, Queue] | None = None  # popped as a pause or a limit arrived
        self._receipt = ""  # a key that exists once that job is back in its queue
        self._started = mmap.mmap(-1, 1)  # shared memory: the forked work horse sets it
        self.queue_class: type[Queue] = type(
            queue_class.__name__, (queue_class,), {"dequeue_any": self._dequeue}
        )
        self.gate = Gate(
            "rq",
            self,
            name=name,
            totals=totals,
            figures=self._figures,
            enforces=(MAX_WORKERS, RATE_LIMIT, *([BREAKER] if totals else [])),
        )
        self._throttling = Throttling(self.gate.throttle, list(self._queues))

    def queues(self) -> list[str]:
        return list(self._queues)

    def status(self, queue: str) -> Status:
        # Read in the order that a job passes through them, so that it cannot slip between two.
        popping = any(each.name == queue for each in self._popping)
        overtaken = self._overtaken is not None
        taken = self._taken_from == queue
        starting = taken and not self._started[0]
        return Status(
            stopped=not (popping or overtaken or starting),
            running=int(taken),
            throttled=self._unthrottled != queue or bool(self._started[0]),
        )

    def backlog(self, queue: str) -> int:
        return self._queues[queue].count

    def _figures(self, queue: str) -> dict[str, float]:
        return figures(self._queues[queue])

    def close(self) -> None:
        try:
            self._put_back()
        finally:
            self.gate.close()

    def job_started(self) -> None:
        self._started[0] = 1

    def job_ended(self) -> None:
        if self._taken_from is not None:
            self.gate.throttle.ended(self._taken_from)
        self._taken_from = self._unthrottled = None
        self._started[0] = 0

    def _dequeue(
        self, queues: Sequence[Queue], timeout: int | None, **options: Any
    ) -> tuple[Job, Queue] | None:
        """`Queue.dequeue_any` over the queues that are not held, looking at the gate often."""
        # A burst waits for jobs that a limit delays. After a timeout RQ beats, and calls again.
        deadline = time.monotonic() + (timeout or 1)
        while True:
            try:
                self._put_back()
            except RedisError as error:
                # RQ answers a lost connection by waiting, then calling again. Others would end it.
                raise RedisConnectionError(error) from error
            found = self._pop(queues, POP_SECONDS if timeout else None, options)
            if self._overtaken:
                continue  # the other queues may have work, even for a burst
            if found or not (timeout or self._throttling.saw_jobs):
                return found
            if time.monotonic() >= deadline:
                raise DequeueTimeout(timeout, [queue.key for queue in queues])

    def _pop(
        self, queues: Sequence[Queue], seconds: Any, options: dict[str, Any]
    ) -> tuple[Job, Queue] | None:
        self.job_ended()  # RQ drops a job if Redis fails just after the pop
        try:
            self._popping = queues  # before asking the gate: see Engine
            self._popping = free = [queue for queue in queues if not self.gate.held(queue.name)]
            free, seconds = self._throttling.narrow(free, seconds)
            if not free:
                time.sleep(seconds or 0)
                return None
            # Given a lone queue, RQ also copies the job to an intermediate list, which only a
            # one-queue worker clears: the job would later be failed as stuck.
            if len(free) == 1 < len(queues):
                free = free * 2
            found = self._plain.dequeue_any(free, seconds, **options)
            if found and not self._start(found[1].name):
                self._overtaken, self._receipt = found, f"rq:deck:put-back:{uuid.uuid4().hex}"
                return None
            return found
        except DequeueTimeout:
            return None
        finally:
            self._popping = ()

    def _start(self, queue: str) -> bool:
        self._unthrottled = queue  # before asking the gate: see Engine
        if self.gate.throttle.limited(queue):
            self._unthrottled = None
        if self._throttling.start(queue):
            self._taken_from = queue
        return self._taken_from is not None

    def _put_back(self) -> None:
        """Undo a pop that a pause or a limit overtook. The job is kept until Redis has taken it."""
        if not self._overtaken:
            return
        job, queue = self._overtaken

        def push_once(pipeline: Any) -> None:
            if not pipeline.exists(self._receipt):  # else only an earlier try's reply was lost
                pipeline.multi()
                pipeline.lrem(queue.intermediate_queue_key, 1, job.id)
                queue.push_job_id(job.id, pipeline=pipeline, at_front=True)
                pipeline.set(self._receipt, job.id, ex=RECEIPT_SECONDS)

        with self.gate.faults.noted(f"put back job {job.id}"):
            queue.connection.transaction(push_once, self._receipt)
            self._overtaken = None
