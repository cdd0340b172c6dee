"""Deck's own objects.

Fixtures: `make_user(role, namespaces)`, `make_token(role, namespaces)`, `worker(*arguments)`.
The plain helpers (`operator`, `add_jobs`, `take`, ...) are in `tests.support.deck`.
"""

import itertools

import pytest
from django.contrib.auth import get_user_model

from queues.access import Role
from queues.controls import access
from tests.support.deck import PASSWORD, admin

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
