"""Under WSGI an idle client is refused every second, which is no news to the host project."""

import logging
import threading

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler

from tests.support import wait_until


@pytest.fixture(autouse=True)
def djangos_default_level(caplog):
    caplog.set_level(logging.INFO, "django.request")


@pytest.fixture
def runserver(caplog):
    logging.getLogger("django.server").addHandler(caplog.handler)
    with ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler) as server:
        server.set_app(WSGIHandler())
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
    logging.getLogger("django.server").removeHandler(caplog.handler)


def test_idle_gates_and_workers_log_no_warning_but_other_refusals_do(api, runserver, caplog):
    client = api("worker", url=runserver)
    client.register()
    version = client.send_to("/api/gates/watch", queues=["default"])["version"]

    client.send_to("/api/gates/watch", 429, queues=["default"], version=version)
    client.poll(wait=30, status=429)
    assert client.poll_batch(wait=30, status=429)["tasks"] == []
    client.poll("stranger", status=412)

    wait_until(lambda: '" 412' in caplog.text)
    warnings = {(r.name, r.status_code) for r in caplog.records if r.levelno >= logging.WARNING}
    assert warnings == {("django.request", 412), ("django.server", 412)}


def test_nor_does_a_worker_whose_build_is_drained(api, caplog):
    worker = api("worker")
    worker.register()
    api().send_to("/api/task-queues/default/build-ids/drain", build_id=None)

    worker.poll(status=409)

    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []
