"""A gate's reports with totals, sent through the API."""

import itertools

from queues import gate_samples
from queues.sweep import steps

VENDOR_DOWN = {"task": "shop.charge", "error_type": "shop.VendorDown"}


def total(outcome, count, queue="default", **fields):
    return {"queue": queue, "outcome": outcome, "count": count, **fields}


class Reporter:
    def __init__(self, api, name="one", engine="celery"):
        self.api, self.name, self.engine = api, name, engine
        self.sequences = itertools.count(1)

    def send(self, *totals, status=200, sequence=None, queue="default", old=False, **figures):
        """`old` leaves the totals out, as release 0.1's gate does."""
        return self.api.send_to(
            "/api/gates/report",
            status,
            worker_id=self.name,
            engine=self.engine,
            sequence=sequence or next(self.sequences),
            queues={queue: {"stopped_for": [], "running": 0, "backlog": 0, **figures}},
            **({} if old else {"totals": totals}),
        )


def sweep():
    for step in steps.STEPS:
        if step.name in ("zombies", "counts", "backlogs"):
            steps.run_step(step)
    steps.run_step(gate_samples.STEP)
