"""The gates accept exactly the versions that the client's extras install."""

import tomllib

import celery
import kombu
import pytest
import redis
import rq
from deck_client.celery.versions import check_versions
from deck_client.errors import SettingsError
from deck_client.rq import GatedWorker
from packaging.requirements import Requirement

from tests.support.manual import ROOT

CELERY_VERSIONS = ["4.4.7", "5.2.7", "5.3.0", "5.7.12", "5.8.0rc1", "5.30.0", "6.3.0"]


def installable(library, version):
    project = tomllib.loads((ROOT / "client/pyproject.toml").read_text())["project"]
    lines = [line for extra in project["optional-dependencies"].values() for line in extra]
    [wanted] = [each for each in map(Requirement, lines) if each.name == library.__name__]
    return wanted.specifier.contains(version, prereleases=True)


@pytest.mark.parametrize("library", [celery, kombu])
def test_a_celery_or_kombu_outside_the_range_is_refused_by_name(library, monkeypatch):
    for version in CELERY_VERSIONS:
        monkeypatch.setattr(library, "__version__", version)
        if installable(library, version):
            check_versions()
        else:
            refusal = f"supports {library.__name__} 5.3 to 5.7, and this worker has {version}"
            with pytest.raises(SettingsError, match=refusal):
                check_versions()


@pytest.mark.parametrize("version", ["1.16.2", "2.0.0", "3.12.1", "4.0.0"])
def test_an_rq_outside_the_range_is_refused_before_anything_else(version, monkeypatch, tmp_path):
    monkeypatch.setattr(rq, "__version__", version)
    monkeypatch.delenv("DECK_URL", raising=False)
    worker = GatedWorker(
        ["q"],
        connection=redis.Redis(unix_socket_path=str(tmp_path / "none")),
        prepare_for_work=False,
    )
    refusal = f"supports rq 2 to 3, and this worker has {version}"
    accepted = "DECK_URL is not set.*DECK_GATE=off"
    with pytest.raises(SettingsError, match=accepted if installable(rq, version) else refusal):
        worker.work()
