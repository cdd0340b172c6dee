from datetime import timedelta

import pytest

from queues.controls.windows import add_window
from queues.db.queries import now
from queues.schedules import parsing
from tests.support.deck import operator, target


@pytest.fixture
def daily():
    """Adds a window of an hour a day that next opens, or last opened, `minutes` from now."""

    def daily(minutes, queue="default", namespace="default", reason="backup"):
        opens = now() + timedelta(minutes=minutes)
        cron = f"{opens.minute} {opens.hour} * * *"
        schedule = parsing.parse(time_zone="UTC", cron=cron, duration="1h")
        return add_window(operator, target(queue, namespace), schedule, reason).window

    return daily
