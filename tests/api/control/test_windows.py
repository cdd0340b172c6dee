import pytest

from queues.controls.namespaces import create_namespace
from queues.models import AuditEntry, Window
from tests.support.deck import add_jobs, admin, take

ALWAYS = {"task_queue": "a/b", "cron": "0 0 * * *", "until": "00:00", "time_zone": "UTC"}


@pytest.fixture
def call(client, make_token):
    operator = make_token()

    def call(method, path="", body="", token=operator, namespace="default"):
        headers = {
            "Authorization": f"Bearer {token}",
            "X-Durable-Workflow-Control-Plane-Version": "2",
            "X-Namespace": namespace,
        }
        send = getattr(client, method)
        return send(f"/api/windows{path}", body, content_type="application/json", headers=headers)

    return call


def test_a_window_is_added_once_listed_and_removed(call):
    add_jobs(queue="a/b")
    first, second = (call("post", body=ALWAYS).json() for _ in range(2))
    assert (first["outcome"], second["outcome"]) == ("added", "already_added")
    assert take(queue="a/b") == []
    [listed] = call("get").json()["windows"]
    assert listed == first["window"]
    assert listed["next"]["opens_at"].endswith("T00:00:00.000000Z")

    removed = call("delete", f"/{listed['id']}?reason=over").json()["window"]
    assert (removed["current"], removed["next"]) == (listed["current"], None)
    assert AuditEntry.objects.get(action="remove_window").reason == "over"
    assert call("delete", f"/{listed['id']}").status_code == 404


@pytest.mark.parametrize(
    "change",
    [{"task_queue": ""}, {"all_queues": True}, {"time_zone": None}, {"cron": "* * * * *"}],
)
def test_an_unclear_request_adds_nothing(call, change):
    assert call("post", body=ALWAYS | change).status_code == 422
    assert not Window.objects.exists()


def test_viewers_only_list_and_an_id_does_not_cross_namespaces(call, make_token, daily):
    path, viewer = f"/{daily(30).id}", make_token("viewer")
    create_namespace(admin, "billing")
    assert call("get", token=viewer).status_code == 200
    assert call("post", body=ALWAYS, token=viewer).status_code == 403
    assert call("delete", path, token=viewer).status_code == 403
    assert call("delete", path, namespace="billing").status_code == 404
    assert call("delete", "/" + "9" * 30).status_code == 422
