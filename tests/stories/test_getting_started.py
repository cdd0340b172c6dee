"""The getting-started pages, as they are printed. test_installing.py covers their installs."""

import os
import re
import sys
from pathlib import Path

import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from deck.environment import database_settings
from tests.client.gates.brokers import run_redis
from tests.support import free_port
from tests.support.deck import PASSWORD
from tests.support.manual import ROOT, examples
from tests.support.repairs import sign_in

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def terminal(spawn, tmp_path):
    def run(script, **variables):
        script = re.sub(r"(?m)^.*(pip install|-m venv).*\n", "", script).replace(".venv/bin/", "")
        env = {"PATH": PATH, "DJANGO_SETTINGS_MODULE": None, **variables}
        return spawn("bash", "-ec", script, cwd=tmp_path, env=env)

    return run


def pause(page, queue):
    page.get_by_role("link", name=f"Pause {queue}").click(timeout=90_000)
    page.get_by_role("dialog").get_by_label("Reason").fill("Trying Deck")
    page.get_by_role("button", name="Pause queue").click()
    expect(page.get_by_role("row", name=queue)).to_contain_text("Paused, drained", timeout=90_000)


def resume(page, queue):
    page.get_by_role("link", name=f"Resume {queue}").first.click()
    page.get_by_role("dialog").get_by_role("button", name="Resume").click()


def test_a_celery_worker_is_connected_and_paused(terminal, page, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    serve, connect = examples("docs/start-gates.md")
    [module], [work] = (examples("docs/celery.md", kind) for kind in ("python", "sh"))
    [send] = re.findall("To send it a task: `(.*?)`", (ROOT / "docs/celery.md").read_text())
    (tmp_path / "tasks.py").write_text(module)

    site = terminal(f"{serve.rstrip()} --bind {address}", DECK_PASSWORD=PASSWORD)
    site.wait_for_output(f"Deck is at http://{address}")
    with run_redis(tmp_path) as redis:
        worker = terminal(connect.replace("127.0.0.1:8000", address) + work, BROKER_URL=redis.url)
        sign_in(page, f"http://{address}", "admin")
        pause(page, "orders")
        terminal(send, BROKER_URL=redis.url).finish()
        assert "handled 1" not in worker.output()
        resume(page, "orders")
        worker.wait_for_output("handled 1")


def test_a_django_project_runs_a_task_and_pauses_it(terminal, page, empty_database_url, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    settings, urls, tasks = examples("docs/start-django.md", "python")
    _, serve, work, _ = examples("docs/start-django.md")
    call_command("startproject", "shop", tmp_path)
    settings += f"DATABASES = {{'default': {database_settings(empty_database_url)!r}}}\n"
    settings += "INSTALLED_APPS += ['shop']\n"
    for name, text in {"settings": settings, "urls": urls, "tasks": tasks}.items():
        with (tmp_path / f"shop/{name}.py").open("a") as file:
            file.write(f"\n{text}")

    answers = "--noinput --username ada --email ada@example.com"
    serve = serve.replace("createsuperuser", f"createsuperuser {answers}")
    site = terminal(f"{serve.rstrip()} {address}", DJANGO_SUPERUSER_PASSWORD=PASSWORD)
    site.wait_for_output(f"http://{address}/", timeout=300)
    terminal(work).wait_for_output("Welcome, ada@example.com")
    sign_in(page, f"http://{address}/ops/deck/", "ada")
    pause(page, "emails")
