"""A gated Celery or RQ worker, even one that has been paused, loses only what a plain one loses."""

import pytest
import rq

from tests.client.gates.engines import names, on
from tests.support import wait_until

SHARE_DECK = True
pytestmark = pytest.mark.slow
KINDS = ("plain", "gated")


def pause_and_resume(deck, queue):
    deck.pause(queue)
    deck.wait_confirmed(queue, workers=1)
    deck.resume(queue)


@pytest.mark.parametrize(
    ("engine", "acks_late"),
    [("celery-quorum-prefork", False), ("celery-redis-prefork", True)],
    indirect=["engine"],
)
def test_a_killed_celery_worker_leaves_the_same_tasks_to_the_next(engine, deck, acks_late):
    queues = {kind: engine.queue() for kind in KINDS}

    def start(kind):
        options = {"task_acks_late": acks_late}
        return engine.worker(queues[kind], options=options, GATED=kind == "gated")

    workers = {kind: start(kind) for kind in KINDS}
    for kind, queue in queues.items():
        engine.send(queue, long := names(f"long-{kind}", 2))
        engine.wait_for(long)
        engine.send(queue, names(f"job-{kind}", 3))
        wait_until(lambda kind=kind: engine.received(workers[kind]) == 5)
    pause_and_resume(deck, queues["gated"])
    wait_until(lambda: engine.received(workers["gated"]) == 8)
    for worker in workers.values():
        worker.kill_all()

    engine.release()
    engine.redeliver_now()
    for kind, queue in queues.items():
        wait_until(lambda queue=queue: engine.waiting(queue) == (5 if acks_late else 3))
        start(kind)
    engine.assert_handled_once(
        [
            name
            for kind in KINDS
            for name in names(f"long-{kind}", 2) * (1 + acks_late) + names(f"job-{kind}", 3)
        ]
    )


@on("rq")
def test_a_killed_rq_worker_leaves_the_same_jobs_to_the_next(engine, deck):
    queues = {kind: engine.queue() for kind in KINDS}
    classes = {"plain": "rq.Worker", "gated": "deck_client.rq.GatedWorker"}
    workers = [engine.worker(queues[kind], worker_class=classes[kind]) for kind in KINDS]
    for kind, queue in queues.items():
        engine.send(queue, [f"long-{kind}", *names(f"job-{kind}", 3)])
        engine.wait_for([f"long-{kind}"])
    pause_and_resume(deck, queues["gated"])
    for worker in workers:
        worker.kill_all()

    for kind, name in queues.items():
        engine.worker(name, worker_class=classes[kind], options=["--burst"]).finish()
        queue = rq.Queue(name, connection=engine.broker.client)
        assert engine.started(f"job-{kind}") == names(f"job-{kind}", 3)
        assert engine.started(f"long-{kind}") == [f"long-{kind}"]
        # RQ moves the killed job from started to failed once its heartbeat has run out.
        killed = queue.started_job_registry.count + queue.failed_job_registry.count
        assert (queue.count, killed, queue.finished_job_registry.count) == (0, 1, 3)
        assert queue.intermediate_queue.get_job_ids() == []
