"""A real Deck server, and the operator's side of a test."""

from typing import NamedTuple

from deck_client.settings import Settings

from queues.controls import limits, pauses
from queues.reports.queues import overview
from tests.support import wait_until
from tests.support.deck import operator, state, target


class Row(NamedTuple):
    workers: int
    confirmed: int
    unconfirmed: list[str]
    running: int
    waiting: int | None
    drained: bool
    summary: str


class Deck:
    def __init__(self, server, token):
        self.server = server
        self.settings = Settings(server.url, token)
        self.env = {"DECK_URL": server.url, "DECK_TOKEN": token, "DECK_NAMESPACE": None}

    def kill(self):
        self.server.process.kill_all()

    def start(self):
        self.server.start()

    def pause(self, queue, **options):
        return pauses.pause(operator, target(queue), **options).pause

    def resume(self, queue, **options):
        pauses.resume(operator, target(queue), **options)

    def limit(self, queue, **values):
        """Return once every worker has confirmed."""
        limits.set_limits(operator, target(queue), values)
        wait_until(lambda: not (now := state(queue).limit_progress) or now.in_force, timeout=90)

    def row(self, queue):
        found = state(queue)
        return Row(
            workers=len(found.gates),
            confirmed=sum(gate.confirmed for gate in found.gates),
            unconfirmed=[gate.worker.name for gate in found.unconfirmed],
            running=found.running.at_least,
            waiting=found.waiting.value,
            drained=found.drained,
            summary=found.summary,
        )

    def partitions(self, queue):
        (gate,) = state(queue).gates
        return {key: found for key, found in gate.report["partitions"].items() if key != "assigned"}

    def worker_ids(self, queue):
        return [gate.worker.name for gate in state(queue).gates]

    def gated_queues(self):
        return [queue.name for queue in overview(operator, "default").queues if queue.gates]

    def wait_workers(self, queue, count):
        wait_until(lambda: self.row(queue).workers == count, timeout=90)

    def wait_confirmed(self, queue, workers):
        return wait_until(lambda: (row := self.row(queue)).confirmed == workers and row, timeout=90)

    def wait_for_a_report(self, queue):
        """Return once any of the queue's gates has sent another."""

        def seen():
            return {(gate.worker.name, gate.worker.last_seen_at) for gate in state(queue).gates}

        before = seen()
        wait_until(lambda: seen() - before)

    def wait_drained(self, queue):
        wait_until(lambda: self.row(queue).drained, timeout=90)
