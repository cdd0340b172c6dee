"""The examples in a release's own manual, and its client, work with today's code."""

import json
import re
from contextlib import suppress

import httpx
import pytest
import rq
from django.core.management import call_command

from deck.environment import database_settings
from tests.client.gates.brokers import run_redis
from tests.support import free_port, require_program, wait_until
from tests.support.deck import PASSWORD, add_jobs, state, succeed, take
from tests.support.manual import answers, examples
from tests.upgrade.filling import tasks_in
from tests.upgrade.people import Person

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("upgrade"), pytest.mark.timeout(900)]


@pytest.fixture
def deck(today, database_url):
    return today(database_url)


@pytest.fixture
def as_role(deck, site, make_token):
    """Runs a script that calls today's API."""
    require_program("curl"), require_program("jq")
    return lambda role, text: deck.script(text, DECK_URL=site.url, DECK_TOKEN=make_token(role))


def test_its_tasks_are_enqueued_and_run(installed, deck, tmp_path):
    readme = installed.example("README.md", "sh", "hello.py").removeprefix(". .venv/bin/activate\n")
    hello = deck.script(readme)
    (tmp_path / "shop.py").write_text(installed.example("docs/tasks.md", "python", "# shop.py"))
    deck.shell(installed.example("docs/tasks.md", "python", "enqueue_many"))
    deck.script(installed.example("docs/tasks.md", "sh"))

    hello.wait_for_output("Hello, Deck!")
    wait_until(lambda: state("emails").counts["succeeded"] == 1000, timeout=120)
    wait_until(lambda: state("reports").counts["succeeded"] == 1, timeout=120)


def test_a_host_project_that_was_set_up_for_it_upgrades_unchanged(
    installed, old, today, empty_database_url, tmp_path
):
    def snippet(containing):
        return installed.example("docs/host-project.md", "python", containing)

    call_command("startproject", "shop", tmp_path)
    database = database_settings(empty_database_url) | {"ENGINE": "deck.pooled"}
    database["OPTIONS"]["pool"] = True
    for name, text in {
        "settings": snippet("INSTALLED_APPS")
        + installed.example("docs/tasks.md", "python", "OPTIONS").replace("billing", "default")
        + f"INSTALLED_APPS += ['shop']\nDATABASES = {{'default': {database!r}}}",
        "urls": snippet("urlpatterns"),
        "tasks": snippet("@task"),
        "asgi": snippet("queues.asgi") + snippet("sweeper"),
    }.items():
        with (tmp_path / f"shop/{name}.py").open("a") as file:
            file.write(f"\n{text}")
    was, now = old(None, DJANGO_SETTINGS_MODULE=None), today(None, DJANGO_SETTINGS_MODULE=None)

    def manage(programs, *lines):
        code = "\n".join(["from django.core.management import call_command", *lines])
        programs.start("python", "manage.py", "shell", "-c", code).finish()

    manage(
        was,
        "call_command('migrate')",
        "from shop.tasks import welcome; welcome.enqueue('before@example.com')",
    )
    manage(
        now,
        "call_command('migrate'); call_command('check', fail_level='WARNING')",
        "from shop.tasks import welcome; welcome.enqueue('after@example.com')",
        f"user = User.objects.create_user('on-call', password={PASSWORD!r})",
        snippet("grant("),
    )
    port = free_port()
    now.start("python", "-m", "uvicorn", f"--port={port}", "shop.asgi:application")
    worker = now.start("python", "manage.py", "deck_worker")

    worker.wait_for_output("Welcome, before@example.com")
    worker.wait_for_output("Welcome, after@example.com")
    with Person(f"http://127.0.0.1:{port}") as person:

        def is_ready():
            with suppress(httpx.TransportError):
                return person.get("/ops/deck/api/ready").is_success

        wait_until(is_ready, timeout=90)
        person.sign_in("on-call", "/admin/login/")
        assert "emails" in person.read("/ops/deck/")


def test_its_api_examples_get_the_answers_that_it_documents(installed, as_role, api, settings):
    paused, resumed = answers(as_role("operator", installed.example("docs/api.md", "sh", "call()")))
    documented = json.loads(installed.example("docs/api.md", "json"))
    assert (paused["outcome"], resumed["outcome"]) == ("paused", "resumed")
    assert documented.keys() <= paused.keys()
    assert documented["activity_dispatch"].keys() <= paused["activity_dispatch"].keys()
    assert documented["holds"][0].keys() <= paused["holds"][0].keys()

    settings.DECK_CONSUME_PAUSE_ENABLED = True
    api("worker").register()
    consume_pause = as_role("operator", installed.example("docs/api.md", "sh", "consume-pause"))
    assert [answer["active"] for answer in answers(consume_pause)] == [True, True, False]


@pytest.mark.parametrize(
    ("language", "five"), [("sh", 5), ("python", {"codec": "avro", "blob": "wwHioz3/VYAiNwQK"})]
)
def test_its_http_workers_run_its_job(installed, as_role, api, tmp_path, language, five):
    page, operator = "docs/http-workers.md", api()
    (tmp_path / "worker").write_text(examples(installed.source / page, language)[-1])
    as_role("worker", f"{language} worker")
    [started] = answers(as_role("operator", installed.example(page, "sh", "/api/activities")))

    wait_until(lambda: operator.activity(started)["status"] == "completed", timeout=90)
    assert operator.activity(started)["result"] == five


def test_its_deckctl_runs_its_examples_and_its_deploy_recipe(installed, old, site, make_token, api):
    client, operator = old(None, DECK_URL=site.url, DECK_TOKEN=make_token()), api()
    add_jobs(2, "payments")
    commands = installed.example("docs/deckctl.md", "sh", "deckctl status")
    output = client.script(f"set -e\n{commands}").finish()
    assert re.search(r"payments +Paused.*vendor outage.*100", output, re.DOTALL)
    assert operator.dispatch("payments")["activity_dispatch"]["resumed_at"]

    *add, show, remove = (
        installed.example("docs/windows.md", "console").replace("$ ", "").splitlines()
    )
    output = client.script("\n".join(["set -e", *add, show])).finish()
    assert "nightly backup" in output and "2040-01-31" in output
    kept, removed = sorted(window["id"] for window in operator.read("/api/windows")["windows"])
    client.script(re.sub(r"\d+$", str(removed), remove)).finish()
    assert [window["id"] for window in operator.read("/api/windows")["windows"]] == [kept]

    [running] = take(1, "payments")
    stand_ins = 'python() { echo "migrating"; }; systemctl() { echo "restarting"; }\n'
    deploy = client.script(stand_ins + installed.example("docs/deckctl.md", "sh", "--wait"))
    deploy.wait_for_output("Waiting:")
    assert "migrating" not in deploy.output() and not take(1, "payments")
    succeed(running)
    assert "migrating\nrestarting" in deploy.finish()
    assert take(1, "payments")


def test_its_gate_is_paused_and_resumed_by_its_deckctl(
    installed, old, server, make_token, api, tmp_path
):
    url, operator = server().url, api()
    (tmp_path / "tasks.py").write_text(installed.example("docs/rq.md", "python"))
    client = old(None, DECK_URL=url, DECK_TOKEN=make_token(), DJANGO_SETTINGS_MODULE=None)
    with run_redis(tmp_path) as broker:
        orders = rq.Queue("orders", connection=broker.client)
        command = f"exec {installed.example('docs/rq.md', 'sh')}"
        worker = client.script(command, DECK_TOKEN=make_token("worker"), BROKER_URL=broker.url)
        orders.enqueue("tasks.handle", "order-1")
        worker.wait_for_output("handled order-1")

        client.start("deckctl", "pause", "orders", "--wait").finish()
        orders.enqueue("tasks.handle", "order-2")
        wait_until(lambda: tasks_in(operator, "orders") == (None, 1, 0), timeout=90)
        assert "handled order-2" not in worker.output()

        limited = operator.limit("orders", max_workers=1)["limit_progress"]
        assert not limited["in_force"] and len(limited["not_enforcing"]) == 1
        client.start("deckctl", "resume", "orders").finish()
        worker.wait_for_output("handled order-2")


def test_a_gate_that_was_written_from_its_protocol_is_understood(installed, api, site):
    gate, operator = api("worker", url=site.url), api()
    shape = re.search(r"The holds are `(.*?)`", (installed.source / "docs/gates.md").read_text())[1]
    outer, inner = (set(re.findall(r"[a-z_]+", part)) for part in shape.split("QUEUE"))

    def report(sequence, stopped_for, status=200):
        queues = {"orders": {"stopped_for": stopped_for, "running": 0, "backlog": 4}}
        body = {"worker_id": "go-1", "engine": "kafka", "host": "a", "build": "7", "queues": queues}
        return gate.send_to("/api/gates/report", status, sequence=sequence, **body)

    version = report(1, [])["version"]
    assert not operator.pause("orders", duration_seconds=600)["stopped"]
    holds = gate.send_to("/api/gates/watch", queues=["orders"], version=version, timeout_seconds=30)
    [hold] = holds["holds"]["orders"]
    assert outer <= holds.keys()
    assert inner <= hold.keys()
    assert hold["starts_at_ms"] <= holds["server_time_ms"] < hold["ends_at_ms"]

    report(2, [hold["version"]])
    assert operator.dispatch("orders")["drained"]
    assert report(1, [], status=409)["reason"] == "stale_report"
    assert gate.call("DELETE", "/api/gates/go-1")["outcome"] == "deregistered"
