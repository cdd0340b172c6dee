"""A queue's figures with what qualifies them, the same in its row and on its page."""

from typing import NamedTuple

from django.utils.safestring import SafeString

from queues.reports.queue_state import QueueState
from queues.web.formats import ago, count


class Figures(NamedTuple):
    waiting: SafeString
    running: SafeString
    workers: SafeString


def figures(queue: QueueState) -> Figures:
    waiting, running = count(queue.waiting), count(queue.running)
    workers = count(len(queue.able_workers))
    if last := queue.last_waiting:
        waiting += _note(f"was {last.jobs:,}, {ago(last.at, queue.at)}")
    if cap := queue.against_cap:
        running += _note(cap) if queue.gated_engines else f' <small class="muted">{cap}</small>'
    if draining := queue.draining_count:
        workers += _note(f"{draining:,} draining")
    return Figures(SafeString(waiting), SafeString(running), SafeString(workers))


def _note(markup: str) -> str:
    return f' <small class="note">{markup}</small>'
