from functools import partial

import pytest


@pytest.fixture
def worker(worker):
    return partial(worker, "--import", "tests.tasks.supervisor.bad_day")
