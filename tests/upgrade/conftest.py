"""Upgrades from each release in `releases.py`, which is installed from this repository's history.

Fixtures
    installed             the release: its programs and its docs
    filled                a database that the release filled. Tests change only copies of it
    old(url), today(url)  the release's programs, and today's, on that database

Installing and filling happen once in a process. Each module is in the xdist group "upgrade", so
that under `--dist=loadgroup` only one process pays for them.
"""

import shutil
from pathlib import Path

import pytest

from tests.support.database import new_database
from tests.support.processes import spawning
from tests.upgrade.filling import fill
from tests.upgrade.installations import TODAYS_PROGRAMS, Programs, install
from tests.upgrade.releases import RELEASES

WORKLOAD = Path(__file__).with_name("workload.py")


@pytest.fixture(scope="session", params=RELEASES, ids=str)
def installed(request, tmp_path_factory):
    return install(request.param, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def filled(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workload")
    shutil.copy(WORKLOAD, folder)
    with new_database() as url:
        with spawning(tmp_path_factory.mktemp("children"), url) as spawn:
            filled = fill(Programs(installed.programs, spawn, folder), url, folder)
        yield filled


@pytest.fixture
def copy_url(filled, tmp_path):
    """A copy of the filled database. Its workload is in the folder where programs run."""
    shutil.copytree(filled.folder, tmp_path, dirs_exist_ok=True)
    with new_database(copy_of=filled.url) as url:
        yield url


@pytest.fixture
def old(installed, spawn, tmp_path):
    return lambda url, **env: Programs(installed.programs, spawn, tmp_path, DATABASE_URL=url, **env)


@pytest.fixture
def today(spawn, tmp_path):
    return lambda url, **env: Programs(TODAYS_PROGRAMS, spawn, tmp_path, DATABASE_URL=url, **env)
