"""Generated bad input never gives a 500, and whatever is refused changes nothing."""

import json
import random
import socket

import pytest
from django.db import OperationalError, connection

from queues.db.queries import rows
from tests.api.routes import ROUTES
from tests.support.api import POLL
from tests.support.recurring import declared, start_worker

JSON = {"Content-Type": "application/json"}
BAD_VALUES = [
    *map(json.dumps, ["a\0b", "\ud800", "x" * 70_000, "", " ", "%s %(a)s {0}", "9" * 5000, "²"]),
    *map(json.dumps, [-1, 0, 2**31, 2**63, -(10**400), 1e308, 0.5, True, None, [], [None], {}]),
    *map(json.dumps, [["\0"], ["\udfff"], {"\0": 1}, {"\ud800": {}}, [2**70]]),
]
BAD_BODIES = [
    *(b"null", b"1", b'"text"', b"[1]", b"{", b"\xff\xfe\xfd", b'{"a": NaN}', b'{"a": 1e999}'),
    b'{"a": ' + b"9" * 5000 + b"}",
    b'{"input": ' + b"[" * 64 + b"]" * 64 + b"}",
    b"[" * 200_000,
]
BAD_TEXT = ["%00", "a%00b", "%ED%A0%80", "%FF", "9" * 30, "x" * 300, "%20", "%0A", "-1", "%C2%B2"]
TIMEOUTS = ("schedule_to_start", "schedule_to_close", "start_to_close", "heartbeat")
STATE = " UNION ALL ".join(
    f"SELECT '{table}', md5(string_agg(t::text, '' ORDER BY t::text)) FROM \"{table}\" t"
    for table in (
        *("Queues", "dw_task_queue_pauses", "deck_job", "deck_finished_job", "deck_namespace"),
        *("deck_build_drain", "deck_window", "deck_audit_entry"),
    )
)


def good_bodies(task):
    """A body for each route that takes one, with every field that it reads."""
    ids = {"activity_attempt_id": task["activity_attempt_id"], "lease_owner": "w"}
    failure = {
        "message": "m",
        "type": "t",
        "class": "c",
        "stack_trace": "s",
        "non_retryable": False,
    }
    policy = {"max_attempts": 2, "backoff_seconds": [1], "non_retryable_error_types": ["E"]}
    gate = {"stopped_for": ["1:"], "running": 0, "backlog": 0, "partitions": {"assigned": ["t:0"]}}
    item = {"task_id": task["task_id"], "activity_attempt_id": task["activity_attempt_id"]}
    leases = {"lease_owner": "w", "tasks": [item]}
    return {
        "batch/poll": {"worker_id": "w", "task_queue": "default", "timeout_seconds": 0}
        | {"max_tasks": 2},
        "batch/heartbeat": leases,
        "batch/renew-lease": leases,
        "batch/report": leases
        | {"tasks": [item | {"outcome": "failed", "result": None, "failure": failure}]},
        "dispatch/pause": {"reason": "r", "key": "k", "duration_seconds": 60},
        "dispatch/resume": {"key": "k", "limits": {"max_workers": 5}},
        "/limits": {"max_workers": 5, "zombie_timeout_seconds": 60, "max_attempts": 2}
        | {"rate_limit": 1000, "rate_period_seconds": 1, "active": True, "reason": "r"},
        "build-ids/drain": {"build_id": "b"},
        "build-ids/resume": {"build_id": "b"},
        "/activities": {"activity_type": "t", "task_queue": "q", "activity_id": None, "input": 1}
        | {"activity_class": "c", "business_key": "b", "retry_policy": policy}
        | {"group": "g", "group_limit": 1}
        | {f"{name}_timeout_seconds": 600 for name in TIMEOUTS},
        "/cancel": {"reason": "r"},
        "/register": {"worker_id": "other", "task_queue": "q", "build_id": "b", "runtime": "r"}
        | {"sdk_version": "1", "supported_activity_types": ["t"]}
        | {"max_concurrent_activity_tasks": 1},
        "worker/heartbeat": {"worker_id": "w"},
        "/poll": {"worker_id": "w", "task_queue": "default", "timeout_seconds": 0}
        | {"poll_request_id": "p", "build_id": None},
        "}/heartbeat": ids,
        "/renew-lease": ids,
        "/complete": ids | {"result": 1},
        "/fail": ids | {"failure": failure},
        "/report": {"worker_id": "g", "engine": "kafka", "host": "h", "build": "b", "sequence": 1}
        | {"queues": {"topic": gate}},
        "/watch": {"queues": ["q"], "version": "v", "timeout_seconds": 0},
        "consume-pause": {"duration_seconds": 60},
        "/windows": {"task_queue": "q", "time_zone": "UTC", "cron": "0 3 1 1 *", "duration": "1h"}
        | {"all_queues": False, "reason": "r"},
        **{end: {"reason": "r"} for end in ("/run-now", "/switch-off", "/switch-on")},
        "/repairs": {"action": "retry", "filter": {"state": "failed", "queue": "q", "since": "1h"}},
        "/confirm": {"reason": "r", "seen": "s", "typed_name": "q", "arguments": "{}"},
        "/edit": {"arguments": "{}"},
        "/forget": {"worker_id": "w"},
        "/forget-engine": {"task_queue": "q", "engine": "rq"},
        "/namespaces": {"name": "new", "description": "d", "retention_days": 5},
        "{namespace}": {"description": "d", "retention_days": 5},
    }


def spoiled(value, choose):
    """JSON texts of `value`, each with one part replaced by a bad value."""
    yield from choose()
    if isinstance(value, dict):
        for key in value:
            text = json.dumps(value | {key: "@here"})
            yield from (text.replace('"@here"', bad) for bad in spoiled(value[key], choose))
    elif isinstance(value, list):
        yield from (f"[{bad}]" for bad in spoiled(value[0], choose))


@pytest.mark.parametrize(
    "share", [0.05, pytest.param(1, marks=[pytest.mark.slow, pytest.mark.timeout(900)])]
)
def test_bad_input_is_refused_cleanly_on_every_route(api, settings, share):
    settings.DECK_CONSUME_PAUSE_ENABLED = True
    admin, worker, generator = api("admin"), api("worker"), random.Random(7)
    worker.register()
    start_worker("recurring", declared(task="x", queue="recurring"))

    def some(values):
        return generator.sample(values, max(1, round(len(values) * share)))

    def lease():
        admin.start()
        return worker.poll()["task"]

    def send(client, method, path, content, **headers):
        before = dict(rows(STATE))
        response = client.request(method, path, content=content, headers=JSON | headers)
        case = f"{method} {path[:200]} {content[:300]!r}: {response.text[:300]}"
        assert response.status_code < 500 or response.json()["reason"] == "no_live_worker", case
        if response.status_code >= 400:
            assert dict(rows(STATE)) == before, case
        return response.status_code

    leases = {ending: lease() for ending in ("/complete", "/fail", "batch/report", "")}
    for route in ROUTES:
        client = worker if route.pattern.startswith(("/api/worker", "/api/gates")) else admin
        task = next(task for ending, task in leases.items() if route.pattern.endswith(ending))
        usual = {"task_id": task["task_id"], "namespace": "default"}
        path, bodies = route.path(**usual), good_bodies(task)
        body = next((bodies[end] for end in bodies if route.pattern.endswith(end)), None)
        if body and route.method not in ("GET", "DELETE"):
            for content in [*spoiled(body, lambda: some(BAD_VALUES)), *some(BAD_BODIES)]:
                send(client, route.method, path, content)
        for text in some(BAD_TEXT):
            keys = ("task_queue", "task_id", "activity_id", "worker_id", "namespace", "window_id")
            keys += ("job_id", "repair_id")
            query = ("queue", "status", "page_size", "next_page_token", "reason")
            good = json.dumps(body or {})
            send(client, route.method, route.path(**dict.fromkeys(keys, text)), good)
            send(client, route.method, f"{path}?namespace={text}", good)
            send(client, route.method, f"{path}?{'&'.join(f'{k}={text}' for k in query)}", good)
    for path in ("/api/task-queues", "/api/activities?page_size=200", "/metrics"):
        assert send(admin, "GET", path, "") == 200


def test_nesting_is_taken_up_to_its_limit(api):
    operator = api()
    deepest = json.loads("[" * 63 + "]" * 63)
    operator.start(input=deepest)
    assert "64 levels" in operator.start(status=400, input=[deepest])["message"]


@pytest.mark.parametrize("path", [POLL, "/api/activities"])
def test_an_endless_body_is_refused_without_waiting_for_its_end(site, path):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2])), 30) as sender:
        sender.sendall(head.encode() + chunk * 33)
        assert sender.recv(100).startswith(b"HTTP/1.1 413")


def test_a_database_outage_is_a_503_and_health_stays_up(api, monkeypatch):
    operator = api()

    def refuse():
        raise OperationalError("connection to server at 10.0.0.5 failed")

    connection.close()
    monkeypatch.setattr(connection, "ensure_connection", refuse)
    assert operator.read("/api/health") == {"status": "ok"}
    for response in (operator.get("/api/ready"), operator.get("/api/task-queues")):
        assert (response.status_code, response.json()["reason"]) == (503, "database_unavailable")
        assert response.headers["Retry-After"] and "10.0.0.5" not in response.text


@pytest.mark.slow
def test_bad_text_in_any_documented_query_parameter_is_refused_cleanly(api):
    admin = api("admin")
    for path, methods in admin.read("/api/openapi.json")["paths"].items():
        parameters = methods.get("get", {}).get("parameters", []) if "{" not in path else []
        for name in (one["name"] for one in parameters if one["in"] == "query"):
            for text in BAD_TEXT:
                assert admin.get(f"{path}?{name}={text}").status_code < 500, (path, name, text)
