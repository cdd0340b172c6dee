from functools import partial

import pytest


@pytest.fixture
def worker(worker):
    return partial(worker, "--import", "tests.tasks.supervisor.bad_day")


@pytest.fixture
def log(tmp_path):
    return str(tmp_path / "log")


@pytest.fixture
def release(tmp_path):
    return tmp_path / "release"
