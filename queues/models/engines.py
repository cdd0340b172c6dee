"""The engines whose workers Deck knows. Every list of them on the server comes from here."""

from collections.abc import Collection, Sequence
from functools import cache

from django.db import models


class Engine(models.TextChoices):
    DJANGO = "django", "Django"
    HTTP = "http", "HTTP"
    KAFKA = "kafka", "Kafka"
    CELERY = "celery", "Celery"
    RQ = "rq", "RQ"

    @property
    def gated(self) -> bool:
        return self in GATED


# Deck stores these engines' jobs, and its claim starts them.
STORED = frozenset({Engine.DJANGO, Engine.HTTP})
# Another system stores the jobs, and a gate applies Deck's holds to its workers.
GATED = frozenset(Engine) - STORED


def in_words(engines: Collection[Engine], conjunction: str = "and") -> str:
    """Such as "Kafka, Celery and RQ". Empty for no engines."""
    return _in_words(frozenset(engines), conjunction)


@cache  # A page asks for each queue.
def _in_words(engines: frozenset[Engine], conjunction: str) -> str:
    return joined([engine.label for engine in Engine if engine in engines], conjunction)


def joined(labels: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(labels[:-1]), *labels[-1:]]))
