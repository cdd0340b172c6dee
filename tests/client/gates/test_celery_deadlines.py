"""A task is both acknowledged and run, or neither."""

from time import monotonic

import pytest
from celery.concurrency.base import BasePool, apply_target
from deck_client.celery.deadlines import keep_deadlines


class Request:
    def __init__(self, start_by):
        self.deck_start_by = start_by
        self.events = []

    def on_accepted(self, pid, at):
        self.events.append("acknowledged")


@pytest.mark.parametrize(
    ("seconds_late", "events"), [(0, ["acknowledged", "ran"]), (0.001, ["handed back"])]
)
def test_only_the_time_at_which_the_pool_accepts_a_task_decides(seconds_late, events):
    request, pool = Request(start_by=monotonic() - 1), BasePool()
    pool.on_apply = apply_target  # As the solo, threads and gevent pools do.
    keep_deadlines(pool, lambda late: late.events.append("handed back"))
    pool.on_apply(
        request.events.append,
        ("ran",),
        accept_callback=request.on_accepted,
        callback=lambda result: None,
        monotonic=lambda: request.deck_start_by + seconds_late,
    )
    assert request.events == events
