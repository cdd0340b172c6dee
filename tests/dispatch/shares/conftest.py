import itertools
from datetime import timedelta

import pytest

from queues.db.queries import now
from queues.dispatch import gates, shares
from queues.models import Engine, Queue
from tests.dispatch.shares.fleet import BOTH, QUEUE


class Reporter:
    """A gate whose every report the test writes. All happen at `clock.at`."""

    def __init__(self, name, clock, engine=Engine.CELERY, enforces=BOTH):
        self.name, self.clock, self.engine, self.enforces = name, clock, engine, enforces
        self.sequences, self.sequence = itertools.count(1), 0

    def store(self, running=0, confirmed=True, **limits):
        self.sequence = next(self.sequences)
        versions = Queue.objects.filter(name=QUEUE).values_list("limits_version", flat=True)
        limits["version"] = versions.first() if confirmed else None
        queues = {QUEUE: {"stopped_for": [], "running": running, "backlog": 9, "limits": limits}}
        gates.report(
            "default", self.name, self.engine, self.sequence, queues, enforces=self.enforces
        )

    def answer(self, sequence=None):
        return shares.share_out("default", self.name, sequence or self.sequence, self.clock.at)

    def report(self, **said):
        self.store(**said)
        return self.answer().get(QUEUE)

    def share(self, wanted, has=0, **said):
        return self.report(share_wanted=wanted, share=has, **said)["share"]

    def starts(self, wanted, **said):
        return self.report(starts_wanted=wanted, **said)["starts"]

    @property
    def has_news(self):
        return bool(shares.with_news([("default", self.name)]))


class Clock:
    """It runs ahead of the database's, so that to a claim every gate is in touch."""

    def __init__(self):
        self.at = now() + timedelta(hours=1)

    def advance(self, seconds):
        self.at += timedelta(seconds=seconds)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def gate(clock):
    return lambda name, **options: Reporter(name, clock, **options)


@pytest.fixture
def one(gate):
    return gate("one")


@pytest.fixture
def two(gate):
    return gate("two")
