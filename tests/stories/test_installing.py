"""Real installs into clean environments, outside the checkout. They need a package index."""

import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from deck.postgres.cluster import Cluster
from tests.support import free_port, require_program
from tests.support.environments import install, run

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested."""
    git = require_program("git")
    copy = tmp_path_factory.mktemp("source") / "repository"
    shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    run(git, "init", cwd=copy)
    run(git, "add", ".", cwd=copy)
    run(git, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "All", cwd=copy)
    return copy


def build(project, folder):
    """The source archive, and the wheel built from it."""
    run(sys.executable, "-m", "build", "--outdir", folder, project)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def built(repository, tmp_path_factory):
    return build(repository, tmp_path_factory.mktemp("dist"))


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "dist-info" not in name}


def test_builds_hold_every_template_and_static_file_as_a_real_file(repository, built):
    expected = {
        f"queues/{path.relative_to(repository)}"
        for folder in ("templates", "static")
        for path in (repository / folder).rglob("*.*")
    }
    with tarfile.open(built[0]) as archive:
        assert expected <= {one.name.partition("/")[2] for one in archive if one.isfile()}
    assert expected <= files_in(built[1]).keys()


def test_the_app_alone_has_the_same_app_from_its_archive_and_from_git(repository, built, tmp_path):
    app = {name: data for name, data in files_in(built[1]).items() if name.startswith("queues/")}
    url = f"git+{repository.as_uri()}#subdirectory=app"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, url)

    assert files_in(next(tmp_path.glob("*.whl"))) == app
    assert files_in(build(repository / "app", tmp_path / "dist")[1]) == app


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_serve_and_demo_work_from_a_clean_install(
    source, request, tmp_path, spawn, sign_in_over_http
):
    if source == "wheel":
        requirement = request.getfixturevalue("built")[1]
    else:
        requirement = f"git+{request.getfixturevalue('repository').as_uri()}"
    programs = install(tmp_path / "environment", requirement)
    env = {"DATABASE_URL": None, "DECK_SECRET_KEY": None, "DECK_DATA_DIR": tmp_path / "data"}

    for command, folder in (("serve", "data"), ("demo", "data/demo")):
        request.addfinalizer(Cluster(tmp_path / folder).stop)
        address = f"127.0.0.1:{free_port()}"
        deck = spawn(programs / "deck", command, "--bind", address, env=env, cwd=tmp_path)
        deck.wait_for_output("Sign in as admin", timeout=180)
        password = re.search(r"Sign in as admin .*password (\w+)", deck.output())[1]
        admin = sign_in_over_http(f"http://{address}", "admin", password)

        page = admin.get("/").text
        assert ("search-index" in page) == (command == "demo")
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert {admin.get(asset).status_code for asset in assets} == {200}

        deck.terminate()
        assert "Traceback" not in deck.finish()


def test_the_client_installs_alone_and_beside_an_old_django(
    repository, tmp_path, server, spawn, make_token
):
    programs = install(tmp_path / "environment", f"git+{repository.as_uri()}#subdirectory=client")
    env = {"DECK_URL": server().url, "DECK_TOKEN": make_token("operator")}

    assert "django" not in run(programs / "pip", "list").lower()
    spawn(programs / "deckctl", "pause", "emails", env=env, cwd=tmp_path).finish()

    run(programs / "pip", "install", "--no-compile", "django>=4.2,<4.3")
    run(programs / "pip", "check")
    assert "emails" in spawn(programs / "deckctl", "status", env=env, cwd=tmp_path).finish()
