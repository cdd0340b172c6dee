"""Reading jobs and failures."""

import json

import pytest

from queues.controls import namespaces, pauses
from queues.dispatch import gates
from queues.models import Engine
from tests.support import deck
from tests.support.repairs import failed, succeeded

SECRET = '{"args":[],"kwargs":{"card":"4242-secret"}}'


def ids(answer):
    return [job["id"] for job in answer["jobs"]]


def test_the_list_takes_the_pages_filters_and_pages_through_them(api):
    first = failed(3, "mail", task="shop.send", group="customer:7")
    other = failed(1, "mail", kind="builtins.KeyError", task="shop.bill")
    waiting, client = deck.add_jobs(), api("viewer")

    def read(**query):
        return client.read("/api/jobs", params=query)

    assert (read()["state"], read()["counts"]["waiting"]) == ("failed", 1)
    assert ids(read(state="waiting")) == waiting
    assert ids(read(error="builtins.KeyError")) == ids(read(task=" shop.bill ")) == other
    assert ids(read(queue="mail", until="1h")) == []
    page = read(group="customer:7", since="1h", page_size=2)
    last = read(group="customer:7", state="failed", after=page["next"])
    assert (sorted(ids(page) + ids(last)), last["next"]) == (first, None)
    assert "Did you mean mail?" in read(queue="Mail")["unknown_name"]["message"]


def test_only_an_operator_searches_arguments_and_part_of_a_name_gets_the_whole(api):
    match, _ = failed(payload=SECRET, task="shop.bill"), failed()
    query = {"state": "failed", "argument": "card=4242-secret"}
    assert ids(api().read("/api/jobs", params=query)) == match
    api("viewer").read("/api/jobs", params=query, status=403)
    api().read("/api/failures?argument=7", status=422)
    for path in "/api/jobs", "/api/failures":
        [note] = api("viewer").read(path, params={"task": "bill"})["notes"]
        assert note.endswith("Did you mean shop.bill?")


@pytest.mark.parametrize("path", ["/api/jobs", "/api/failures", "/api/activity"])
def test_a_misspelt_blank_repeated_or_unreadable_filter_is_refused(api, path):
    client = api()
    for query in ("qeue=mail", "queue=", "queue=a&queue=b", "since=soon"):
        assert list(client.read(f"{path}?{query}", status=422)["errors"]) == [query.split("=")[0]]


def test_only_an_operator_reads_arguments_results_and_error_messages(api):
    [bad] = failed(payload=SECRET, message="4242-secret was declined")
    [good] = succeeded(result='"4242-secret"')
    paths = ["/api/jobs", f"/api/jobs/{bad}", f"/api/jobs/{good}", "/api/failures"]
    viewer, operator = api("viewer"), api()
    for path in paths:
        assert "4242-secret" not in json.dumps(viewer.read(path)), path
        assert "4242-secret" in json.dumps(operator.read(path)), path
    assert "viewer" not in viewer.read("/api/jobs?argument=1", status=403)["allowed_roles"]
    assert operator.read(paths[1])["arguments"] == SECRET
    assert viewer.read(paths[1])["errors"][0]["error_type"] == "builtins.ValueError"
    [group] = viewer.read("/api/failures")["groups"]
    assert (group["task_queue"], group["count"], group["example_id"]) == ("default", 1, bad)


def test_a_job_is_found_by_any_of_its_ids_and_says_what_holds_it(api):
    [job], client = deck.add_jobs(nonce=77), api()
    pauses.pause(deck.colleague, deck.target())
    described = client.read(f"/api/jobs/{job}")
    assert described["obstacles"][0] == "held" and "on-call" in described["holds"][0]["sentence"]
    assert ids(client.read("/api/jobs/find", params={"id": described["result_id"]})) == [job]
    client.start(activity_id="order-1")
    [found] = client.read("/api/jobs/find?id=order-1")["jobs"]
    assert client.read(f"/api/jobs/{found['id']}")["engine"] == "http"


def test_another_namespaces_job_is_not_there(api):
    namespaces.create_namespace(deck.admin, "eu")
    [job], client = failed(namespace="eu"), api("admin", ["default"])
    client.read(f"/api/jobs/{job}", status=404)
    assert ids(client.read(f"/api/jobs/find?id={job}")) == ids(client.read("/api/jobs")) == []
    assert client.read("/api/failures")["groups"] == []


def test_a_gated_queue_is_not_said_to_have_no_jobs(api):
    report = {"stopped_for": [], "running": 0, "backlog": 9}
    gates.report("default", "rq-1", Engine.RQ, 1, {"reports": report})
    answer = api().read("/api/jobs?queue=reports")
    assert answer["counts"] is None and "RQ jobs are not listed" in answer["notes"][0]
