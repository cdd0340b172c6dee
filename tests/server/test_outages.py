"""The site's own connection pool and web server, through restarts."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import psycopg
import pytest

from tests.support import free_port, wait_until

AFTER_A_RESTART = """
import django
django.setup()
from django.db import connection
from deck.pooled import base

base.ASK_EVERY_SECONDS = 600  # They were all alive when last asked.
connection.pool.timeout = 60
connection.pool.open()
many = [connection.get_new_connection({}) for _ in range(8)]
for one in many[1:]:
    many[0].execute("SELECT pg_terminate_backend(%s, 60000)", [one.info.backend_pid])
for one in reversed(many):
    connection.pool.putconn(one)
connection.cursor().execute("SELECT 1")
"""
ROUND_TRIPS = """
import django
django.setup()
from django.db import connection
from deck.pooled import base

asked = []
connection.pool.check_connection = asked.append
connection.pool.timeout = 60
for base.ASK_EVERY_SECONDS in (600, 600, 600, 0):
    connection.ensure_connection()
    connection.close()
    print(len(asked), end=" ")
"""
SERVE_PATIENTLY = """
import sys
from deck.server.listening import listen
from deck.startup import ready_site

with listen(sys.argv[1]) as listener, ready_site():
    from deck.server import web

    web.GRACE_SECONDS = 600
    print("Deck is at", sys.argv[1])
    web.run(listener)
"""


def test_the_first_query_after_a_database_restart_gets_past_a_pool_of_dead_connections(spawn):
    spawn("python", "-c", AFTER_A_RESTART).finish()


def test_a_quiet_pooled_connection_is_tested_only_when_it_is_new_or_its_turn_comes(spawn):
    script = spawn("python", "-c", ROUND_TRIPS, env={"DECK_DATABASE_POOL_SIZE": 1})
    assert script.finish().split() == ["1", "1", "1", "2"]


@pytest.mark.slow
def test_pages_answer_503_while_the_database_is_down_and_recover_unaided(
    embedded, server, sign_in_over_http
):
    embedded.start()
    site = server({"DATABASE_URL": embedded.url, "DECK_PASSWORD": "correct horse battery"})
    admin = sign_in_over_http(site.url, "admin", "correct horse battery")
    paths = ("/", "/admin/", "/api/ready")

    embedded.stop()
    assert [admin.get(path).status_code for path in paths] == [503] * 3
    assert admin.get("/api/health").status_code == 200

    embedded.start()
    wait_until(lambda: admin.get("/").status_code == 200)
    assert [admin.get(path).status_code for path in paths] == [200] * 3


@pytest.mark.slow
def test_a_shutdown_finishes_the_request_at_work_and_waits_for_no_idle_connection(
    spawn, database_url
):
    address = f"127.0.0.1:{free_port()}"
    site = spawn("python", "-c", SERVE_PATIENTLY, address, env={"DECK_WEB_PROCESSES": 1})
    site.wait_for_output("Deck is at")
    admin = httpx.Client(
        base_url=f"http://{address}", cookies={"deck_session": "x" * 32}, timeout=90
    )

    with httpx.Client(timeout=90) as idle, admin, ThreadPoolExecutor() as background:
        idle.get(f"http://{address}/api/health")
        with psycopg.connect(database_url) as blocker:
            blocker.execute("LOCK django_session")
            at_work = background.submit(admin.get, "/")
            waiting = (
                "SELECT FROM pg_locks WHERE relation = 'django_session'::regclass AND NOT granted"
            )
            wait_until(lambda: blocker.execute(waiting).rowcount)
            site.terminate()
            wait_until(lambda: not any(map(is_listening, psutil.Process(site.pid).children())))

        assert at_work.result().status_code == 302
        site.finish(timeout=60)


def is_listening(process):
    return any(one.status == psutil.CONN_LISTEN for one in process.net_connections())
