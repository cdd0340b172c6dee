"""Refuses a worker in which the gate could confirm a pause that it cannot keep."""

from typing import Any

import celery
from kombu.utils.compat import detect_environment

from deck_client.celery.broker import BROKERS
from deck_client.celery.versions import check_versions
from deck_client.errors import SettingsError


def check_supported(consumer: Any) -> None:
    check_versions()
    driver = consumer.conninfo.transport.driver_type
    if driver not in BROKERS:
        raise SettingsError(f"Deck's gate supports Redis and RabbitMQ brokers, not {driver}.")
    if not (detect_environment() == "gevent" if consumer.pool.is_green else consumer.hub):
        raise SettingsError(
            "Deck's gate supports the prefork, threads and solo pools, and gevent if it is chosen "
            "with `--pool gevent`. It does not support eventlet or Windows."
        )
    for name, task in consumer.app.tasks.items():
        # Another strategy may keep messages where the gate cannot see them.
        if task.Strategy != celery.Task.Strategy:
            raise SettingsError(f"Deck's gate cannot pause {name}, which has its own Strategy.")
