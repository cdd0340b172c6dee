"""A queue's figures with what qualifies them, the same in its row and on its page."""

from typing import NamedTuple

from queues import durations
from queues.reports.queue_state import QueueState
from queues.reports.verdict import BEHIND_SECONDS
from queues.web.formats import NOTHING, UNKNOWN, ago, count


class Figures(NamedTuple):
    """As HTML, in which there is nothing that a user wrote."""

    waiting: str
    oldest: str
    running: str
    workers: str


def figures(queue: QueueState) -> Figures:
    backlog, wait = queue.waiting, queue.oldest_wait_seconds
    waiting, running = count(backlog), count(queue.running)
    workers = count(len(queue.able_workers))
    oldest = durations.rough(wait) if wait is not None else NOTHING if queue.wait_known else UNKNOWN
    # Short waits for a group come and go, and the note would keep moving the rows below.
    if (group_wait := queue.group_wait_seconds or 0) >= BEHIND_SECONDS:
        oldest += _note(f"groups: {durations.rough(group_wait)}")
    if (narrow_wait := queue.narrow_wait_seconds or 0) >= BEHIND_SECONDS:
        oldest += _note(f"paused or limited: {durations.rough(narrow_wait)}")
    if not backlog.known and (last := queue.last_waiting):
        waiting += _note(f"was {last.jobs:,}, {ago(last.at, queue.at)}")
    if cap := queue.against_cap:
        running += (
            _note(cap)
            if queue.gated_engines and cap.startswith("(")
            else f' <small class="muted">{cap}</small>'
        )
    if queue.draining_builds and (draining := queue.draining_count):
        workers += _note(f"{draining:,} draining")
    return Figures(waiting, oldest, running, workers)


def _note(markup: str) -> str:
    return f' <small class="note">{markup}</small>'
