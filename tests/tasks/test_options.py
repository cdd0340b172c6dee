"""A mistake in a declaration is refused at import, by the option's name, under any backend."""

from datetime import timedelta

import pytest

from queues.tasks import task
from queues.tasks.compat import InvalidTask
from tests.tasks.test_decorator import BACKENDS, DECK

SECOND = timedelta(seconds=1)


def sync(customer, full=False):
    pass


async def later(customer):
    pass


@pytest.fixture(
    params=[
        DECK["BACKEND"],
        f"{BACKENDS}.dummy.DummyBackend",
        "tests.tasks.test_decorator.ColouredBackend",
    ]
)
def any_backend(request, settings):
    settings.TASKS = {"default": {"BACKEND": request.param}}


MISTAKES = {
    "max_attempts": [0, 1001, True, 2.0, "3"],
    "backoff": [5, [], [SECOND, 5], -SECOND, timedelta(days=4000), "1s"],
    "retry_on": [ValueError(), (ValueError, "OSError"), int, "ValueError"],
    "unique": ["customer", 1, later, lambda client: client, lambda a, b, c: a],
    "group": [7, True, "", " ", "a\0", "g" * 256, later, lambda client: client],
    "group_limit": [0, -1, True, "1", 2**31],
}


@pytest.mark.usefixtures("any_backend")
def test_each_mistake_is_refused_by_name():
    for option, values in MISTAKES.items():
        for value in values:
            with pytest.raises(InvalidTask, match=rf"\b{option} (must|takes)"):
                task(**{"group": "g", option: value})(sync)
    with pytest.raises(InvalidTask, match="group_limit needs a group"):
        task(group_limit=1)(sync)


@pytest.mark.usefixtures("any_backend")
def test_a_task_with_every_option_can_be_copied_and_hashed():
    declared = task(
        max_attempts=5,
        backoff=[SECOND, 2 * SECOND],
        retry_on=[OSError],
        unique=lambda customer, full: customer,
        group=lambda customer: f"customer:{customer}",
        group_limit=1,
    )(sync)
    assert len({declared, declared.using()}) == 1
