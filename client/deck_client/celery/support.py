"""Refuses a worker in which the gate could confirm a pause that it cannot keep."""

from typing import Any

import celery
import kombu

from deck_client.celery.broker import BROKERS
from deck_client.errors import SettingsError

# The gate reads the private state of both, which any minor release may change.
TESTED_VERSIONS = {"celery": "5.7", "kombu": "5.7"}


def check_supported(consumer: Any) -> None:
    for library in (celery, kombu):
        name, found = library.__name__, library.__version__
        if not found.startswith(f"{TESTED_VERSIONS[name]}."):
            raise SettingsError(
                f"Deck's gate has been tested only with {name} {TESTED_VERSIONS[name]}, and this "
                f"worker has {found}. Install the client with its celery extra."
            )
    driver = consumer.conninfo.transport.driver_type
    if driver not in BROKERS:
        raise SettingsError(f"Deck's gate supports Redis and RabbitMQ brokers, not {driver}.")
    if consumer.hub is None:
        raise SettingsError(
            "Deck's gate needs Celery's event loop: use the prefork, threads or solo pool, "
            "not gevent, eventlet or Windows."
        )
    for name, task in consumer.app.tasks.items():
        # Another strategy may keep messages where the gate cannot see them.
        if task.Strategy != celery.Task.Strategy:
            raise SettingsError(f"Deck's gate cannot pause {name}, which has its own Strategy.")
