"""The HTTP API as tests call it.

Fixtures: `api(role, namespaces)` calls it in this process, and `api(role, url=...)` over HTTP.
`site` serves it from a thread, with long polls but no sweep; it starts far sooner than
`server`. `deckctl(*arguments)` runs against `site`.
"""

import json
import socket
import threading
from urllib.parse import quote

import httpx
import pytest
from click.testing import CliRunner
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection

from queues import asgi
from queues.api import contracts

VERSIONS = {contract.header: contract.version for contract in (contracts.CONTROL, contracts.WORKER)}
POLL = "/api/worker/activity-tasks/poll"
BATCH_POLL = "/api/worker/batch/poll"


def queue_path(queue="default", tail=""):
    return f"/api/task-queues/{quote(queue, safe='').replace('.', '%2E')}{tail}"


class _InProcess(httpx.BaseTransport):
    """Passes the path on both decoded and as sent, as gunicorn does."""

    application = None

    def handle_request(self, request):
        _InProcess.application = self.application or WSGIHandler()

        def with_paths(environ, start_response):
            environ["RAW_URI"] = request.url.raw_path.decode()
            environ["PATH_INFO"] = environ["PATH_INFO"].encode().decode("latin-1")
            return _InProcess.application(environ, start_response)

        connection.close_at = None  # Keep the test's connection: a new one each time is slow.
        return httpx.WSGITransport(with_paths).handle_request(request)


class Api(httpx.Client):
    def __init__(self, token, url=None):
        super().__init__(
            base_url=url or "http://testserver",
            transport=None if url else _InProcess(),
            headers={**VERSIONS, **({"Authorization": f"Bearer {token}"} if token else {})},
            timeout=90,
            verify=False,  # Plain HTTP only, and loading certificates is slow.
            trust_env=False,
        )
        self.token = token

    def call(self, method, path, body=None, status=200, **options):
        """The answer's JSON, once its status is checked."""
        if body is not None:
            options["content"] = json.dumps(body)
            options["headers"] = {"Content-Type": "application/json", **options.get("headers", {})}
        response = self.request(method, path, **options)
        assert response.status_code == status, response.text
        return response.json()

    def read(self, path, **options):
        return self.call("GET", path, **options)

    def send_to(self, path, status=200, **body):
        return self.call("POST", path, body, status)

    def pause(self, queue="default", status=200, **body):
        return self.send_to(queue_path(queue, "/activity-dispatch/pause"), status, **body)

    def resume(self, queue="default", status=200, **body):
        return self.send_to(queue_path(queue, "/activity-dispatch/resume"), status, **body)

    def dispatch(self, queue="default"):
        return self.read(queue_path(queue, "/activity-dispatch"))

    def limit(self, queue="default", status=200, **body):
        return self.call("PATCH", queue_path(queue, "/limits"), body, status)

    def start(self, queue="default", status=201, **body):
        body = {"activity_type": "echo", "task_queue": queue, **body}
        return self.send_to("/api/activities", status, **body)

    def activity(self, started):
        return self.read(f"/api/activities/{started['activity_id']}")

    def register(self, name="w", queue="default", status=201, **body):
        return self.send_to(
            "/api/worker/register", status, worker_id=name, task_queue=queue, **body
        )

    def poll(self, name="w", queue="default", wait=0, status=200, **body):
        body = {"worker_id": name, "task_queue": queue, "timeout_seconds": wait, **body}
        return self.send_to(POLL, status, **body)

    def poll_batch(self, most=100, name="w", queue="default", wait=0, status=200, **body):
        body = {"worker_id": name, "task_queue": queue, "timeout_seconds": wait, **body}
        return self.send_to(BATCH_POLL, status, max_tasks=most, **body)

    def report(self, task, action, status=200, **body):
        ids = {key: task[key] for key in ("activity_attempt_id", "lease_owner")}
        path = f"/api/worker/activity-tasks/{task['task_id']}/{action}"
        return self.send_to(path, status, **ids | body)


@pytest.fixture
def api(make_token):
    clients = []

    def api(role="operator", namespaces=(), namespace=None, url=None, name=None):
        client = Api(role and make_token(role, namespaces, name), url)
        if namespace:
            client.headers["X-Namespace"] = namespace
        clients.append(client)
        return client

    yield api
    for client in clients:
        client.close()


class Site:
    def __init__(self):
        import uvicorn

        self.runs = []  # The path of each request that reached Django.
        django = ASGIHandler()

        async def counted(scope, receive, send):
            self.runs.append(scope["path"])
            await django(scope, receive, send)

        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(asgi.with_held_requests(counted), log_config=None, lifespan="on")
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, args=[[listener]], daemon=True)
        self.thread.start()

    @property
    def waiting(self):
        return sum(len(waker._waits) for waker in asgi._wakers)

    def stop(self):
        asgi.end_long_polls()
        self.server.should_exit = True
        self.thread.join(60)


@pytest.fixture
def site(_clean_database):
    site = Site()
    yield site
    site.stop()


@pytest.fixture
def deckctl(site, make_token):
    """Runs it in this process, and returns click's result once the exit code is checked."""
    from deck_client.ctl import main

    settings = {"DECK_URL": site.url, "DECK_TOKEN": make_token("operator", name="deploy")}

    def deckctl(*arguments, code=0, **env):
        result = CliRunner().invoke(main, arguments, env=settings | env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    deckctl.env = settings
    return deckctl
