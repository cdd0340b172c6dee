"""Names are exact, so an unknown one is pointed out and an odd one is shown as it is."""

import pytest

from queues.controls.pauses import pause
from queues.names import visible
from tests.support.deck import add_jobs, operator, state, take, target
from tests.support.repairs import failed
from tests.support.visitor import add_worker

UNKNOWN = "No job or worker has used the name"


@pytest.mark.parametrize("page", ["failures", "jobs", "activity", "queue", "pause", "limits"])
@pytest.mark.parametrize("typed", ["Pay", "pay "])
def test_an_unknown_name_leads_to_the_near_match(me, page, typed):
    failed(1, "pay")
    seen = me.open(page, queue=typed)
    assert UNKNOWN in seen.text()
    assert "No failed jobs" not in seen.text()
    corrected = seen.follow("pay", ".unknown-name")
    assert corrected.response.wsgi_request.GET["queue"] == "pay"
    assert corrected.response.wsgi_request.path == seen.response.wsgi_request.path
    assert UNKNOWN not in corrected.text()


@pytest.mark.parametrize(
    ("typed", "near"),
    [
        ("reprots", ["reports"]),
        ("re\u200bports", ["reports"]),
        ("REPORTS", ["reports"]),
        ("zebra", []),
    ],
)
def test_only_a_queue_that_has_been_used_is_offered(me, typed, near):
    add_jobs(queue="reports")
    pause(operator, target("reports "))
    assert me.open("queue", queue=typed).texts(".unknown-name a") == near


def test_the_queue_filter_offers_the_near_match(me):
    add_jobs(queue="reports")
    assert me.open(q="reprots").texts("#no-match .unknown-name a") == ["reports"]


def test_a_queue_is_still_paused_before_it_exists(me):
    add_jobs(queue="reports")
    me.open("pause", queue="reports2").press("Pause queue")
    add_jobs(queue="reports2")
    assert take(queue="reports2") == []
    assert not state("reports").holds


@pytest.mark.parametrize(
    ("name", "shown"),
    [("reports ", "reports␣"), ("re\u200bports", "re<U+200B>ports")],
)
def test_an_odd_name_is_visible_on_every_page(me, daily, name, shown):
    [job_id] = failed(1, name)
    add_worker(queues=[name])
    daily(30, name)
    pause(operator, target(name))
    pages = [me.open(one) for one in ("overview", "jobs", "failures", "windows", "activity")]
    pages += [me.open("workers"), me.open("add_window"), me.open("jobs").follow(str(job_id))]
    pages += [me.open(one, queue=name) for one in ("queue", "resume", "limits", "deactivate")]
    for seen in pages:
        for hidden in seen.html.select("datalist"):
            hidden.decompose()
        assert shown in seen.text(), seen.url
        assert name.strip() not in seen.text("title, main").replace(shown, ""), seen.url


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("two words", "two words"),
        ("очередь/é", "очередь/é"),
        (" a  b ", "␣a␣␣b␣"),
        ("a\xa0b\n", "a<U+00A0>b<U+000A>"),
        ("a\u3164\ufe0f", "a<U+3164><U+FE0F>"),
    ],
)
def test_only_what_cannot_be_seen_is_marked(name, shown):
    assert visible(name) == shown


@pytest.mark.parametrize("tail", ["", "/limits", "/activity-dispatch", "/build-ids"])
def test_the_api_offers_the_near_match(client, make_token, tail):
    add_jobs(queue="pay")
    headers = {
        "Authorization": f"Bearer {make_token()}",
        "X-Durable-Workflow-Control-Plane-Version": "2",
    }

    def about(name):
        return client.get(f"/api/task-queues/{name}{tail}", headers=headers).json()["unknown_name"]

    assert about("pay") is None
    assert about("pay%20") == {
        "near": ["pay"],
        "message": f"{UNKNOWN} pay␣. Did you mean pay?",
    }
