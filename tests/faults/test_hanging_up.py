"""A client gives up on a request that is still waiting for the database."""

import json
import socket
import time

import psycopg
import pytest

from tests.support import wait_until
from tests.support.api import POLL, VERSIONS, queue_path

WAITING = "SELECT FROM pg_locks WHERE relation = 'deck_token'::regclass AND NOT granted"
CANCELLED_AFTER_SECONDS = 3  # gunicorn's time for the application to end by itself.


def send(site, token, path):
    body = json.dumps({"worker_id": "w", "task_queue": "default"})
    headers = {"Host": "localhost", "Authorization": f"Bearer {token}", **VERSIONS}
    headers |= {"Content-Type": "application/json", "Content-Length": len(body)}
    lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    client = socket.create_connection(("127.0.0.1", site.port))
    client.sendall("\r\n".join([*lines, "", body]).encode())
    return client


@pytest.mark.slow
def test_abandoned_requests_give_their_connections_back_to_the_pool(server, api, database_url):
    site = server({"DECK_DATABASE_POOL_SIZE": 2})
    operator = api(url=site.url)
    paths = (POLL, queue_path("default", "/activity-dispatch/resume"))

    def block_both_connections(blocker):
        blocker.execute("LOCK deck_token")
        clients = [send(site, operator.token, path) for path in paths]
        wait_until(lambda: blocker.execute(WAITING).rowcount == 2)
        for client in clients:
            client.close()

    with psycopg.connect(database_url) as blocker:
        block_both_connections(blocker)
        time.sleep(CANCELLED_AFTER_SECONDS + 1)
    with psycopg.connect(database_url) as blocker:
        wait_until(lambda: operator.get(queue_path()).status_code == 200)
        block_both_connections(blocker)
