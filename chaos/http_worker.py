"""A worker that speaks only HTTP: `python -m chaos.http_worker singly|batches QUEUE URL...`."""

import os
import sys
import time
import uuid
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

from chaos.api import Api, expect
from chaos.handler import PlannedFailure, recorded

SLOTS = 3
BATCH = 4
POLL_SECONDS = 2
HEARTBEAT_SECONDS = 1


class Slot:
    def __init__(self, api: Api, worker: str, queue: str) -> None:
        self.api, self.worker = api, worker
        self.identity = {"worker_id": worker, "task_queue": queue}

    def post(self, path: str, body: dict[str, Any], *statuses: int) -> Any:
        return expect(self.api.insist(os.environ["CHAOS_TOKEN"], f"worker/{path}", body), *statuses)

    def serve(self) -> None:
        while True:
            poll = {"poll_request_id": uuid.uuid4().hex, "timeout_seconds": POLL_SECONDS}
            if task := self.post("activity-tasks/poll", self.identity | poll, 200)["task"]:
                self._run(task)

    def _run(self, task: dict[str, Any]) -> None:
        path = f"activity-tasks/{task['task_id']}"
        ids = {"activity_attempt_id": task["activity_attempt_id"], "lease_owner": self.worker}
        order = task["arguments"]
        try:
            with recorded(order, task["attempt_number"]) as result:
                beats, rest = divmod(order["seconds"], HEARTBEAT_SECONDS)
                for _ in range(int(beats)):
                    time.sleep(HEARTBEAT_SECONDS)
                    # It goes on even if the lease is lost: refusing its result is Deck's job.
                    self.post(f"{path}/heartbeat", ids, 200)
                time.sleep(rest)
        except PlannedFailure as failure:
            self.post(f"{path}/fail", ids | {"failure": {"message": str(failure)}}, 200, 409)
        else:
            self.post(f"{path}/complete", ids | {"result": result}, 200, 409)


class BatchSlot(Slot):
    """Runs a batch side by side. Each second it reports what has ended, and keeps the rest."""

    def serve(self) -> None:
        pool, owner = ThreadPoolExecutor(BATCH), {"lease_owner": self.worker}
        while True:
            poll = {"poll_request_id": uuid.uuid4().hex, "timeout_seconds": POLL_SECONDS}
            tasks = self.post("batch/poll", self.identity | poll | {"max_tasks": BATCH}, 200)
            running = {
                pool.submit(_outcome, task): {
                    key: task[key] for key in ("task_id", "activity_attempt_id")
                }
                for task in tasks["tasks"]
            }
            while running:
                ended = wait(running, HEARTBEAT_SECONDS).done
                outcomes = [running.pop(one) | one.result() for one in ended]
                self._tell("report", owner | {"tasks": outcomes}, 200, 409)
                self._tell("heartbeat", owner | {"tasks": list(running.values())}, 200)

    def _tell(self, action: str, body: dict[str, Any], *statuses: int) -> None:
        if body["tasks"]:
            for answer in self.post(f"batch/{action}", body, 200)["answers"]:
                if answer["status"] not in statuses:
                    raise RuntimeError(f"batch/{action} answered {answer}")


def _outcome(task: dict[str, Any]) -> dict[str, Any]:
    try:
        with recorded(task["arguments"], task["attempt_number"]) as result:
            time.sleep(task["arguments"]["seconds"])
    except PlannedFailure as failure:
        return {"outcome": "failed", "failure": {"message": str(failure)}}
    return {"outcome": "completed", "result": result}


def main(way: str, queue: str, *urls: str) -> None:
    worker = f"http-{uuid.uuid4().hex[:8]}"
    kind = {"singly": Slot, "batches": BatchSlot}[way]
    slots = [kind(Api(urls, first), worker, queue) for first in range(SLOTS)]
    slots[0].post("register", slots[0].identity, 201)
    print("worker_started", flush=True)
    pool = ThreadPoolExecutor(SLOTS)
    ended, _ = wait([pool.submit(slot.serve) for slot in slots], return_when=FIRST_EXCEPTION)
    print(repr(ended.pop().exception()), flush=True)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
