"""Sends the jobs, and writes down which of them Deck accepted."""

import itertools
import threading
from collections.abc import Sequence
from random import Random

from django.db import Error, connection

from chaos import plan, tasks
from chaos.api import Api, expect
from chaos.handler import Order
from chaos.records import Submitted
from chaos.waiting import wait_for
from queues.tasks import enqueue_many
from queues.tasks.declared import AnyTask

# An HTTP job takes three requests, where a Django job takes part of a batch.
HTTP_SHARE = 0.03
HTTP_GROUPED_SHARE = 0.2
HTTP_FEEDERS = ("first", "second", "third", "fourth")
LARGEST_BATCH = 200
SECONDS = {0: 9000, 0.02: 900, 0.3: 90, 2.5: 9, plan.ZOMBIE_TIMEOUT + 2: 1}  # With their weights.
HTTP_SECONDS = {0: 80, 0.2: 18, 2.5: 2}
FAILURES = {0: 96, 1: 3, 99: 1}


class Load:
    def __init__(self, submitted: dict[int, Submitted], jobs: int, seed: int) -> None:
        self.submitted, self.jobs, self.seed = submitted, jobs, seed
        self.totals = dict.fromkeys(HTTP_FEEDERS, round(jobs * HTTP_SHARE / len(HTTP_FEEDERS)))
        self.totals["django"] = jobs - sum(self.totals.values())
        self.accepted = dict.fromkeys(self.totals, 0)
        self.released = 0.0  # The share of the jobs that may have been sent by now.
        self._numbers = itertools.count(1)

    @property
    def sent(self) -> float:
        return min(self.accepted[feeder] / total for feeder, total in self.totals.items())

    def feed_django(self, stopping: threading.Event) -> None:
        random = Random(f"{self.seed} django")
        mix = [*tasks.PLAIN * 15, tasks.snoozing]
        declared = [task.using(queue_name=queue) for task in mix for queue in plan.DJANGO_QUEUES]
        while not stopping.wait(0.03):
            calls = [
                (random.choice(declared), self._order(random, SECONDS))
                for _ in range(min(self._due("django"), LARGEST_BATCH))
            ]
            if calls and self.enqueue(calls):
                self.accepted["django"] += len(calls)

    def feed_http(self, feeder: str, api: Api, token: str, stopping: threading.Event) -> None:
        random = Random(f"{self.seed} {feeder}")
        while not stopping.wait(0 if self._due(feeder) else 0.03):
            if self._due(feeder):
                queue, order = random.choice(plan.HTTP_QUEUES), self._order(random, HTTP_SECONDS)
                body: dict[str, object] = {
                    "activity_id": f"job-{order['number']}",
                    "activity_type": "chaos",
                    "task_queue": queue,
                    "input": order,
                }
                sent = Submitted(queue, "http", accepted=False)
                if random.random() < HTTP_GROUPED_SHARE:
                    group, limit = random.choice(list(plan.GROUP_LIMITS.items()))
                    body |= {"group": group, "group_limit": limit}
                    sent = sent._replace(group=group)
                self.submitted[order["number"]] = sent
                # 409: an earlier try got through, and its answer did not.
                expect(api.insist(token, "activities", body), 201, 409)
                self.submitted[order["number"]] = sent._replace(accepted=True)
                self.accepted[feeder] += 1

    def feed_shared(self, stopping: threading.Event) -> None:
        task = tasks.on_thread.using(queue_name=plan.SHARED_QUEUE)
        while not stopping.wait(0.5):
            self.enqueue([(task, {**self.plain_order(), "seconds": plan.GATED_SECONDS})])

    def feed_groups(self, stopping: threading.Event) -> None:
        """In bursts over all the queues, so that their claims compete for one group."""
        random = Random(f"{self.seed} groups")
        while not stopping.wait(1):
            group, limit = random.choice(list(plan.GROUP_LIMITS.items()))
            calls: list[tuple[AnyTask, Order]] = [
                (
                    tasks.BY_GROUP_LIMIT[limit].using(queue_name=queue),
                    {**self._order(random, {plan.GROUPED_SECONDS: 1}), "group": group},
                )
                for queue in plan.DJANGO_QUEUES * limit
            ]
            self.enqueue(calls)

    def feed_tenants(self, stopping: threading.Event) -> None:
        """Likewise, for the tasks and groups that an operator pauses and limits."""
        random = Random(f"{self.seed} tenants")
        while not stopping.wait(1):
            calls: list[tuple[AnyTask, Order]] = [
                (
                    random.choice(tasks.FOR_TENANTS).using(queue_name=queue),
                    {**self._order(random, {plan.GROUPED_SECONDS: 1}), "group": tenant},
                )
                for queue in plan.DJANGO_QUEUES
                for tenant in plan.TENANTS
            ]
            self.enqueue(calls)

    def enqueue(self, calls: Sequence[tuple[AnyTask, Order]]) -> bool:
        """Never repeated: the commit may have happened, and the jobs would then exist twice."""
        try:
            enqueue_many((task, [order], {}) for task, order in calls)
            accepted = True
        except Error:
            accepted = False
        connection.close()
        for task, order in calls:
            self.submitted[order["number"]] = Submitted(
                task.queue_name, "django", accepted, task.name, order.get("group", "")
            )
        return accepted

    def insist(self, batch: Sequence[AnyTask], seconds: float = 0) -> None:
        """Sends new jobs of these tasks until a batch is accepted."""
        wait_for(
            "jobs to be accepted",
            lambda: self.enqueue(
                [(task, {**self.plain_order(), "seconds": seconds}) for task in batch]
            ),
        )

    def plain_order(self) -> Order:
        return {"number": next(self._numbers), "seconds": 0, "failures": 0}

    def _order(self, random: Random, durations: dict[float, int]) -> Order:
        [seconds] = random.choices(list(durations), list(durations.values()))
        [failures] = random.choices(list(FAILURES), list(FAILURES.values()))
        return {**self.plain_order(), "seconds": seconds, "failures": failures}

    def _due(self, feeder: str) -> int:
        return int(self.totals[feeder] * self.released) - self.accepted[feeder]
