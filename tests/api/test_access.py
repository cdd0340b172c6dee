"""Every route, against every role and a foreign namespace; and the order of refusals."""

import re

import pytest

from queues.controls import namespaces
from queues.models import AuditEntry
from tests.api.routes import ROUTES
from tests.support import deck

VIEW, OPERATE, ADMIN = ["viewer", "operator", "admin"], ["operator", "admin"], ["admin"]
ANY = [*VIEW, "worker"]
# Written from the contract, not read from the code. The first match decides.
RULES = [
    (r"(GET|HEAD) /api/(health|ready|docs|openapi.json)", None),
    (r"POST /api/workflows/{activity_id}/cancel", OPERATE),
    (r"GET /api/cluster/info|.*{rest}", ANY),
    (r"\w+ /api/(worker|gates)/.*", ["worker"]),
    (r".*/(activity-dispatch|build-ids).*|\w+ /api/(activities|v1/debug/).*", OPERATE),
    (r"GET (/metrics|/api/(task-queues|namespaces|windows|task-schedules).*)", VIEW),
    (r"GET /api/trials", VIEW),
    (r"POST /api/trials/end", OPERATE),
    (r"GET /api/(tasks|groups)/.*/limits", VIEW),
    (r"GET /api/(jobs.*|failures|repairs.*|task-workers|builds|activity/recent)", VIEW),
    (r"GET /api/(verdict|task-counts|history)", VIEW),
    (r"POST /api/jobs/{job_id}/purge", ADMIN),
    (r"GET /api/activity|POST /api/(jobs|repairs|task-workers).*", OPERATE),
    (r"PATCH .*/limits|\w+ /api/(windows|task-schedules).*", OPERATE),
    (r"DELETE /api/task-queues/{task_queue}", OPERATE),
    (r"\w+ /api/namespaces(/{namespace})?", ADMIN),
]
PAUSE = "/api/task-queues/q/activity-dispatch/pause"
CONTROL_HEADER = "X-Durable-Workflow-Control-Plane-Version"
WORKER_HEADER = "X-Durable-Workflow-Protocol-Version"


def allowed_roles(route):
    return next(roles for pattern, roles in RULES if re.fullmatch(pattern, str(route)))


GUARDED = [route for route in ROUTES if allowed_roles(route)]


@pytest.mark.parametrize("role", ANY)
def test_each_route_takes_exactly_its_roles(api, role):
    client = api(role)
    for route in GUARDED:
        response = client.request(route.method, route.path(namespace="default"))
        refused = response.status_code == 403 and response.json()["reason"] == "forbidden"
        assert refused == (role not in allowed_roles(route)), route
        assert response.status_code not in (401, 405, 500), route
        if refused:
            assert response.json()["role"] == role
            assert response.json()["allowed_roles"] == allowed_roles(route)


@pytest.mark.parametrize("role", ["admin", "worker"])
def test_a_bound_token_gets_one_refusal_for_any_other_namespace(api, role):
    namespaces.create_namespace(deck.admin, "eu")
    client = api(role, ["default"])
    entries = AuditEntry.objects.count()
    for route in GUARDED:
        existing, missing = (
            client.call(
                route.method, route.path(namespace=name), status=403, headers={"X-Namespace": name}
            )
            for name in ("eu", "nowhere")
        )
        assert existing == missing
    assert AuditEntry.objects.count() == entries


def test_a_bound_token_cannot_reach_past_its_header_through_a_path_or_a_body(api):
    for name in ("eu", "us"):
        namespaces.create_namespace(deck.admin, name)
    client = api("admin", ["eu"], "eu")
    client.send_to("/api/namespaces/us/activity-dispatch/pause", 403)
    client.call("DELETE", "/api/namespaces/us", status=403)
    client.send_to("/api/namespaces", 403, name="asia")
    assert [one["name"] for one in client.read("/api/namespaces")["namespaces"]] == ["eu"]


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer deck_wrong", "Basic eDp5"])
def test_every_guarded_route_needs_a_live_token(api, header):
    client = api(None)
    headers = {"Authorization": header} if header else {}
    for route in GUARDED:
        answer = client.call(route.method, route.path(), status=401, headers=headers)
        assert answer["reason"] == "unauthorized"


def test_a_signed_in_browser_is_not_let_in_by_its_cookie(client, make_user):
    client.force_login(make_user("admin"))
    assert (
        client.post(PAUSE, {}, "application/json", headers={CONTROL_HEADER: "2"}).status_code == 401
    )


def test_refusals_come_in_the_contracts_order(api, make_token):
    client = api(None)
    client.headers.clear()
    request = {"method": "PUT", "url": "/api/task-queue", "content": b"{" * (2 * 1024 * 1024 + 1)}
    headers = {"Content-Type": "text/plain", "X-Namespace": "nowhere"}
    steps = [
        (404, "not_found", lambda: request.update(url=PAUSE)),
        (405, "method_not_allowed", lambda: request.update(method="POST")),
        (413, "payload_too_large", lambda: request.update(content=b"{")),
        (
            415,
            "unsupported_media_type",
            lambda: headers.update({"Content-Type": "application/json"}),
        ),
        (400, "malformed_json", lambda: request.update(content=b'{"reason": 5}')),
        (
            401,
            "unauthorized",
            lambda: headers.update(Authorization=f"Bearer {make_token('worker')}"),
        ),
        (403, "forbidden", lambda: headers.update(Authorization=f"Bearer {make_token()}")),
        (400, "missing_control_plane_version", lambda: headers.update({CONTROL_HEADER: "1"})),
        (400, "unsupported_control_plane_version", lambda: headers.update({CONTROL_HEADER: "2"})),
        (404, "namespace_not_found", lambda: headers.pop("X-Namespace")),
        (422, "validation_failed", lambda: request.update(content=b"{}")),
    ]
    for status, reason, mend in steps:
        response = client.request(**request, headers=headers)
        assert (response.status_code, response.json()["reason"]) == (status, reason)
        assert response.json()["message"] and response.headers[CONTROL_HEADER] == "2"
        mend()
    assert client.request(**request, headers=headers).json()["outcome"] == "paused"


@pytest.mark.parametrize(
    ("version", "reason"),
    [
        ("", "missing_protocol_version"),
        ("1.21", "unsupported_protocol_version"),
        ("2.0", "unsupported_protocol_version"),
        ("1.0", "worker_not_registered"),
    ],
)
def test_worker_routes_have_a_version_header_of_their_own(api, version, reason):
    response = api("worker").post(
        "/api/worker/heartbeat", json={"worker_id": "w"}, headers={WORKER_HEADER: version}
    )
    assert (response.json()["reason"], response.headers[WORKER_HEADER]) == (reason, "1.20")
    assert response.json()["error"]
