"""Deck's own objects.

Fixtures: `make_user(role, namespaces)`, `make_token(role, namespaces)`, `worker(*arguments)`,
`log` and `release` (files for its tasks to write to and wait for),
`visit(role)` and `me` (pages with no browser), `daily(minutes)` and `small_batches`.
The plain helpers (`operator`, `add_jobs`, `take`, ...) are in `tests.support.deck`.
"""

import itertools
from datetime import timedelta

import pytest
from django.contrib.auth import get_user_model

from queues.access import Role
from queues.controls import access, previews
from queues.controls.windows import add_window
from queues.db.queries import now
from queues.schedules import parsing
from tests.support.deck import PASSWORD, admin, operator, target
from tests.support.visitor import Visitor

pytest.register_assert_rewrite("tests.support.races")


@pytest.fixture
def make_user():
    """A user with the password `PASSWORD`. `role=None` has no access."""

    def make_user(role="operator", namespaces=(), name=None):
        user = get_user_model().objects.create_user(name or role or "nobody", password=PASSWORD)
        access.grant(admin, user, Role(role) if role else None, namespaces)
        return user

    return make_user


@pytest.fixture
def make_token():
    """A new token's secret."""
    numbers = itertools.count(1)

    def make_token(role="operator", namespaces=(), name=None):
        name = name or f"{role}-{next(numbers)}"
        return access.create_token(admin, name, Role(role), namespaces)[1]

    return make_token


@pytest.fixture
def worker(spawn):
    """A real `deck worker` that knows the tasks in `tests.support.tasks`, once it is serving."""

    def worker(*arguments, env=None):
        child = spawn("deck", "worker", "--import", "tests.support.tasks", *arguments, env=env)
        child.wait_for_output("worker_started")
        return child

    return worker


@pytest.fixture
def log(tmp_path):
    return str(tmp_path / "log")


@pytest.fixture
def release(tmp_path):
    return tmp_path / "release"


@pytest.fixture
def daily():
    """Adds a window of an hour a day that next opens, or last opened, `minutes` from now."""

    def daily(minutes, queue="default", namespace="default", reason="backup"):
        opens = now() + timedelta(minutes=minutes)
        cron = f"{opens.minute} {opens.hour} * * *"
        schedule = parsing.parse(time_zone="UTC", cron=cron, duration="1h")
        return add_window(operator, target(queue, namespace), schedule, reason).window

    return daily


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(previews, "BATCH_JOBS", 10)


@pytest.fixture
def visit(make_user):
    return lambda *role, **options: Visitor(make_user(*role, **options))


@pytest.fixture
def me(visit):
    """An operator."""
    return visit("operator")
