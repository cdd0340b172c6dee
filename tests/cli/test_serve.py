import json
import os
import re
import signal
import socket
import sys

import httpx
import psutil
import psycopg
import pytest
from django.contrib.auth.models import User

from deck.errors import SetupError
from deck.server.listening import listen
from tests.support import free_port, wait_until
from tests.support.processes import is_gone

pytestmark = pytest.mark.lengthy


def first_password(output):
    return re.search(r"Sign in as admin with password (\w+)", output)[1]


def test_the_first_start_needs_no_set_up_and_ctrl_c_stops_everything(
    embedded, server, sign_in_over_http
):
    site = server(embedded.env)
    admin = sign_in_over_http(site.url, "admin", first_password(site.process.output()))

    page = admin.get("/")
    assert page.status_code == 200
    assert "Sign out" in page.text
    assets = re.findall(r'"(/static/[^"]+)"', page.text + admin.get("/admin/").text)
    assert {admin.get(asset).status_code for asset in assets} == {200}

    started = psutil.Process(site.process.pid).children(recursive=True)
    assert embedded.process() in started
    os.killpg(site.process.pid, signal.SIGINT)
    assert "Traceback" not in site.process.finish()
    wait_until(lambda: all(map(is_gone, started)))


NOTE_THREADS_AND_FORKS = """
import os, threading
from deck.cli import main

start = threading.Thread.start
threading.Thread.start = lambda thread: print("event thread") or start(thread)
os.register_at_fork(before=lambda: print("event fork"))
main()
"""


def test_no_thread_starts_before_the_web_processes_are_forked(spawn):
    bind = f"127.0.0.1:{free_port()}"
    deck = spawn(sys.executable, "-c", NOTE_THREADS_AND_FORKS, "serve", "--bind", bind)

    deck.wait_for_output("event thread", timeout=30)  # A web process's sweep, if none before.

    assert re.search(r"^event (.*)", deck.output(), re.MULTILINE)[1] == "fork"


@pytest.mark.slow
def test_a_start_after_kill_9_keeps_the_admin_and_their_session(
    embedded, server, sign_in_over_http
):
    site = server(embedded.env)
    admin = sign_in_over_http(site.url, "admin", first_password(site.process.output()))

    site.process.kill_all()
    site.start()

    assert "password" not in site.process.output()
    assert admin.get("/admin/", follow_redirects=False).status_code == 200


@pytest.mark.slow
def test_a_crashed_embedded_database_is_started_again(embedded, server):
    site = server(embedded.env)
    crashed = embedded.process()

    crashed.kill()

    wait_until(lambda: embedded.process() not in (None, crashed), timeout=90)
    wait_until(lambda: httpx.get(f"{site.url}/api/ready", timeout=60).status_code == 200, 90)


@pytest.mark.slow
def test_other_commands_find_the_same_embedded_database(embedded, spawn):
    env = {**embedded.env, "DECK_PASSWORD": "correct horse battery"}
    spawn("deck", "user", "create", "on-call", "--role", "operator", env=env).finish()
    assert embedded.process() is None

    url, note = spawn("deck", "database-url", env=env).finish().splitlines()

    assert "stopped" in note
    spawn("deck", "serve", "--bind", "127.0.0.1:0", env=env).wait_for_output("Deck is at")
    with psycopg.connect(url) as connection:
        names = connection.execute("SELECT username FROM auth_user ORDER BY 1").fetchall()
    assert names == [("admin",), ("on-call",)]


def test_first_starts_that_race_set_the_database_up_once(empty_database_url, spawn):
    env = {"DATABASE_URL": empty_database_url, "DECK_WEB_PROCESSES": 1}
    # Hold both at the point where each would create its first table.
    with psycopg.connect(empty_database_url) as blocker:
        blocker.execute("CREATE TABLE django_migrations ()")
        nodes = [spawn("deck", "serve", "--bind", "127.0.0.1:0", env=env) for _ in range(2)]
        waiting = """
            SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event_type = 'Lock'
        """
        with psycopg.connect(empty_database_url, autocommit=True) as observer:
            wait_until(lambda: observer.execute(waiting).fetchone() == (2,), timeout=90)
        blocker.rollback()

    for node in nodes:
        node.wait_for_output("Deck is at")
    wait_until(lambda: any("Sign in as admin" in node.output() for node in nodes))
    with psycopg.connect(empty_database_url) as connection:
        assert connection.execute("SELECT count(*) FROM auth_user").fetchone() == (1,)


def test_an_older_schema_is_refused_until_deck_migrate_has_run(database_url, spawn):
    with psycopg.connect(database_url) as connection:
        connection.execute("DROP VIEW deck_schema")
    try:
        refusal = spawn("deck", "serve", "--bind", "127.0.0.1:0").finish(status=1)
    finally:
        spawn("deck", "migrate").finish()

    assert re.search("native_schema_upgrade_required.*deck backup.*deck migrate", refusal)
    assert "Traceback" not in refusal
    assert not User.objects.exists()
    spawn("deck", "serve", "--bind", "127.0.0.1:0").wait_for_output("Deck is at")


def test_a_chosen_first_password_is_used_and_never_printed(server):
    site = server({"DECK_PASSWORD": "correct horse battery", "DECK_LOG_FORMAT": "JSON"})

    assert User.objects.get(username="admin").check_password("correct horse battery")
    assert "correct horse" not in site.process.output()

    httpx.get(site.url, headers={"Host": "elsewhere.example"}, timeout=60)
    site.process.wait_for_output("DisallowedHost")
    assert json.loads(site.process.output().splitlines()[-1])["level"] == "ERROR"


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"DATABASE_URL": "mysql://deck:hunter2@localhost/deck"}, "not a PostgreSQL URL"),
        ({"DATABASE_URL": "postgresql://deck:hunter2@%2Fno%2Fsuch/deck"}, "Cannot reach"),
        ({"DECK_LOG_FORMAT": "xml"}, "DECK_LOG_FORMAT"),
        ({"DECK_ZOMBIE_TIMEOUT": "1s"}, "DECK_ZOMBIE_TIMEOUT"),
    ],
)
def test_a_bad_setting_is_refused_by_name(spawn, env, cause):
    output = spawn("deck", "serve", "--bind", "127.0.0.1:0", env=env).finish(status=1)

    assert cause in output
    assert "Traceback" not in output
    assert "hunter2" not in output


@pytest.mark.parametrize("bind", ["8000", ":8000", "127.0.0.1", "127.0.0.1:99999", "[::1:80"])
def test_an_address_that_is_not_host_and_port_is_refused(bind):
    with pytest.raises(SetupError, match="HOST:PORT"):
        listen(bind)


def test_a_port_in_use_is_reported_with_the_way_out(monkeypatch):
    monkeypatch.setattr("deck.server.listening._WAIT_FOR_PORT_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SetupError, match="--bind"):
        listen(f"localhost:{taken.getsockname()[1]}")


def test_importing_the_settings_writes_nothing_and_has_no_key_of_its_own(embedded, spawn):
    script = "from deck.settings import *; print(repr(SECRET_KEY), DEBUG)"

    assert spawn("python", "-c", script, env=embedded.env).finish() == "'' False\n"
    assert not embedded.folder.exists()


def test_manage_py_works_as_in_any_django_project(spawn):
    assert "no issues" in spawn("python", "manage.py", "check", "--database=default").finish()
