"""The pages over HTTP, with no script."""

import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from queues.controls.limits import set_limits
from queues.controls.namespaces import create_namespace
from queues.controls.pauses import pause
from queues.models import Engine, FinishedJob, Job, Repair
from queues.reports import failures, jobs
from queues.sweep import steps
from tests.support.deck import add_jobs, admin, backdate, operator, state, take, target
from tests.support.manual import ROOT
from tests.support.repairs import (
    carry_out,
    confirm,
    failed,
    preview,
    register_worker,
    scheduled,
    succeeded,
)


@pytest.fixture
def sign_in(client, make_user):
    def sign_in(role="operator", namespaces=()):
        client.force_login(make_user(role, namespaces))
        return client

    return sign_in


def found(pattern, response):
    return [html.unescape(one) for one in re.findall(pattern, response.text)]


def listed(response):
    return [int(one) for one in found(r'<tr id="job-(\d+)"', response)]


def open_preview(client, response, action, ticked=()):
    url = found(rf'formaction="([^"]*action={action}[^"]*)"', response)[-1]
    return client.post(url, {"job": ticked}, follow=True)


def submit(client, step, **fields):
    [url] = found(r'<form method="post" action="([^"]*/confirm/[^"]*)"', step)
    [signed] = found(r'name="confirmed" value="([^"]*)"', step)
    return client.post(url, {"confirmed": signed, "back": "/jobs/", **fields}, follow=True)


@pytest.mark.parametrize("queue", ["a/b", " a b ", "50%", "..", "очередь", "<b>", "Orders"])
def test_a_group_of_failures_is_retried_in_its_own_queue_only(sign_in, queue):
    client = sign_in()
    ids, _ = failed(2, queue), failed(1, "orders")
    groups = client.get("/failures/", {"queue": queue})
    assert "<b>" not in groups.text
    assert listed(client.get(found(r'data-label="Jobs"><a href="([^"]*)"', groups)[0])) == ids[::-1]
    step = open_preview(client, groups, "retry")
    assert "Retry 2 jobs" in step.text and not Job.objects.exists()
    assert "Retried 2 jobs." in submit(client, step).text
    assert (+state(queue).counts, +state("orders").counts) == ({"waiting": 2}, {"failed": 1})


def test_ticked_jobs_alone_are_previewed_and_the_step_says_what_the_queue_will_do(sign_in):
    client, ids = sign_in(), failed(3)
    pause(operator, target())
    step = open_preview(client, client.get("/jobs/?state=failed"), "retry", ids[:2])
    assert "nothing starts until that ends" in step.text
    submit(client, step)
    assert FinishedJob.objects.get().id == ids[2]


def test_no_action_runs_on_a_get_or_without_its_confirmation(sign_in):
    client = sign_in()
    failed()
    assert client.get("/repairs/preview/?action=retry&state=failed").status_code == 405
    url = f"/repairs/{preview('retry').id}/confirm/"
    client.get(url), client.post(url), client.post(url, {"confirmed": "yes"})
    assert not Job.objects.exists()


def test_a_filter_that_cannot_be_read_previews_nothing_rather_than_everything(sign_in):
    client = sign_in()
    failed()
    for query in "since=soon", "since=1h&until=2h", "task=%00", "state=lost", "action=explode":
        response = client.post(f"/repairs/preview/?action=retry&state=failed&{query}")
        assert response.status_code == 400
    assert (
        client.post("/repairs/preview/?action=retry&state=failed", {"job": "x"}).status_code == 400
    )
    assert not Repair.objects.exists()


@pytest.mark.parametrize(
    "query",
    ["state=lost", "since=soon", "error=%00", "queue=%00", "after=x", f"after={'9' * 18}.1"],
)
def test_a_bad_filter_is_answered_with_a_message(sign_in, query):
    assert sign_in().get(f"/jobs/?state=failed&{query}").status_code == 400


def test_filters_take_what_people_type_and_pages_keep_them(sign_in, monkeypatch):
    monkeypatch.setattr(jobs, "PAGE_SIZE", 2)
    client = sign_in()
    failed(task="wanted")
    backdate("deck_finished_job", 7200, "finished_at")
    ids, _ = failed(3, task="wanted"), failed(task="other")
    first = client.get("/jobs/", {"task": " wanted ", "since": "1 H"}, follow=True)
    second = client.get(found(r'href="([^"]*)" rel="next"', first)[0])
    assert listed(first) + listed(second) == ids[::-1]
    assert 'rel="next"' not in second.text


def test_a_search_that_stopped_early_says_so_and_offers_to_look_further(sign_in, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_READ", 20)
    monkeypatch.setattr(failures, "MOST_READ", 20)
    client = sign_in()
    rare, _ = failed(kind="Rare"), failed(25)
    response = client.get("/jobs/?state=failed&error=Rare")
    assert "No match so far" in response.text
    assert listed(client.get(found(r'href="([^"]*)" rel="next">Look further', response)[0])) == rare
    assert "at least" not in client.get("/failures/").text
    assert "at least" not in client.get("/failures/?since=2h").text
    backdate("deck_finished_job", 3 * 3600, "finished_at")
    failed(25)
    groups = client.get("/failures/?since=2h")
    assert "at least 20" in groups.text and "only the newest 20 failures" in groups.text


def test_a_list_makes_no_more_queries_for_more_jobs_and_queues(sign_in):
    client = sign_in()

    def queries():
        with CaptureQueriesContext(connection) as made:
            client.get("/jobs/?state=failed"), client.get("/failures/")
        return len(made)

    failed()
    few = queries()
    for queue in "abcde":
        failed(20, queue)
    assert queries() == few


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_only_operators_see_payloads_results_messages_and_tracebacks(sign_in, role):
    client = sign_in(role)
    payload = '{"args":["<i>secret-payload"],"kwargs":{}}'
    [retried, broken] = failed(2, message="<i>secret-message", payload=payload)
    [fine] = succeeded(result='"<i>secret-result"', payload=payload)
    repair = carry_out("retry", [retried], reason="secret-reason")
    pages = {
        "/failures/": ["message"],
        "/jobs/?state=failed": ["payload", "message"],
        "/jobs/?state=waiting": ["payload", "message"],
        f"/jobs/{broken}/": ["payload", "message"],
        f"/jobs/{fine}/": ["payload", "result"],
        f"/repairs/{repair.id}/": ["reason"],
    }
    for url, secrets in pages.items():
        response = client.get(url)
        assert response.status_code == 200 and "<i>" not in response.text
        shown = set(found(r"secret-(\w+)", response))
        assert shown == (set(secrets) if role == "operator" else set()), url
        assert role == "operator" or not found("formaction|Traceback", response)


def test_purge_is_offered_to_admins_only_and_needs_the_name(sign_in):
    [job_id] = failed(queue="orders")
    client = sign_in()
    assert "action=purge" not in client.get(f"/jobs/{job_id}/").text
    assert client.get(f"/repairs/{preview('purge').id}/confirm/").status_code == 403
    client = sign_in("admin")
    step = open_preview(client, client.get(f"/jobs/{job_id}/"), "purge", [job_id])
    assert submit(client, step, typed_name="order").status_code == 400
    assert f"Purged job {job_id}." in submit(client, step, typed_name="orders").text
    assert "pruned or purged" in client.get(f"/jobs/{job_id}/").text


def test_a_mistake_in_an_edit_is_shown_beside_the_text_which_is_kept(sign_in):
    client = sign_in()
    [job_id] = failed(payload='{"args":["caf\\u00e9"],"kwargs":{}}')
    step = open_preview(client, client.get(f"/jobs/{job_id}/"), "edit", [job_id])
    assert "café" in step.text
    again = submit(client, step, arguments='{"args": [oops]}')
    assert "line 1 column 11" in again.text and "[oops]" in again.text
    submit(client, again, arguments='{"args": [1], "kwargs": {}}')
    assert Job.objects.get().payload == '{"args":[1],"kwargs":{}}'


def test_a_long_repair_shows_its_progress_and_can_be_stopped(sign_in, small_batches):
    client = sign_in()
    failed(30)
    progress = submit(client, open_preview(client, client.get("/failures/"), "retry"))
    assert '<progress max="30" value="10"' in progress.text
    assert "is under way" in client.get("/failures/").text
    stopped = client.post(found(r'action="([^"]*/stop/[^"]*)"', progress)[0], follow=True)
    steps.run_all()
    assert "Retried 10 jobs. Left 20 untouched." in stopped.text
    assert +state().counts == {"waiting": 10, "failed": 20}


def test_a_spent_or_expired_preview_offers_nothing_to_confirm(sign_in):
    client = sign_in()
    failed()
    old, used = preview("retry"), confirm(preview("retry"))
    backdate("deck_repair", 3600, "expires_at")
    for repair, words in (old, "has expired"), (used, "admin confirmed this"):
        text = client.get(f"/repairs/{repair.id}/confirm/").text
        assert words in text and 'name="confirmed"' not in text


def test_a_job_is_found_by_its_id_result_id_or_reference(sign_in):
    client = sign_in()
    [task] = failed(nonce=0xABC)
    [http] = add_jobs(engine=Engine.HTTP, reference="Order-7")
    for text, job_id in (f" #{task} ", task), (f"{task}-ABC", task), ("Order-7\r\n", http):
        assert client.get("/jobs/find/", {"id": text}).url.startswith(f"/jobs/{job_id}/")
    for text in f"{task}-abd", "order-7", "9" * 40:
        assert client.get("/jobs/find/", {"id": text}).status_code == 404
    [twin] = add_jobs(engine=Engine.HTTP, reference=str(task))
    both = client.get("/jobs/find/", {"id": task})
    assert found(r'href="/jobs/(\d+)/', both) == [str(task), str(twin)]


def test_another_namespaces_job_is_not_found_by_its_id(sign_in):
    create_namespace(admin, "other")
    client, [job_id] = sign_in("admin", ["other"]), failed()
    repair = preview("retry")
    for url in f"/jobs/{job_id}/", f"/jobs/find/?id={job_id}", f"/repairs/{repair.id}/":
        assert client.get(url).status_code == 404


def test_an_http_jobs_payload_is_shown_as_it_is(sign_in):
    payload = '{"codec": "avro", "blob": "wwHioz3/VYAiNwA=", "n": 1.10}'
    [job_id] = add_jobs(engine=Engine.HTTP, payload=payload)
    assert found(r"<pre[^>]*>(.*)</pre>", sign_in().get(f"/jobs/{job_id}/")) == [payload]


@pytest.mark.parametrize("use_tz", [True, False])
def test_a_job_in_every_state_has_a_page_and_a_row(sign_in, settings, use_tz):
    settings.USE_TZ, settings.TIME_ZONE = use_tz, "Asia/Kolkata"
    client = sign_in()
    ids = {"failed": failed(), "succeeded": succeeded(), "cancelled": add_jobs()}
    carry_out("cancel", ids["cancelled"])
    ids |= {"running": add_jobs(), "waiting": add_jobs(), "scheduled": scheduled()}
    take()
    pause(operator, target(), reason="vendor outage")
    for job_state, [job_id] in ids.items():
        assert listed(client.get("/jobs/", {"state": job_state, "until": "2199-01-01"})) == [job_id]
        text = client.get(f"/jobs/{job_id}/").text
        assert ("paused</strong> by" in text.partition('id="obstacles"')[2]) == (
            job_state in ("waiting", "scheduled")
        )
    assert listed(client.get("/jobs/?state=failed&since=1h")) == ids["failed"]
    assert "1 failed job" in client.get("/failures/").text


def test_a_running_job_is_asked_to_stop_and_the_way_out_is_not_called_cancel(sign_in):
    client, ids = sign_in(), add_jobs()
    take()
    step = open_preview(client, client.get("/jobs/?state=running"), "cancel", ids)
    assert "1 running job will be asked to stop" in step.text and ">Keep it<" in step.text
    assert f"Asked job {ids[0]} to stop." in submit(client, step).text
    assert "keeps its slot" in client.get(f"/jobs/{ids[0]}/").text


def test_a_rate_limit_is_named_in_the_preview_and_on_the_waiting_job(sign_in):
    client, [job_id] = sign_in(), failed()
    register_worker()
    set_limits(operator, target(), {"rate_limit": 5, "rate_period_seconds": 60})
    step = open_preview(client, client.get("/failures/"), "retry")
    assert "starts 5 per minute" in step.text
    submit(client, step)
    assert "starts 5 per minute" in client.get(f"/jobs/{job_id}/").text


def test_the_manuals_examples_work(sign_in):
    client = sign_in()
    manual = (ROOT / "docs" / "jobs.md").read_text()
    fields = {"task": "shop.tasks.charge", "group": "customer:7"}
    fields["payload"] = '{"args":[4711],"kwargs":{}}'
    [job_id] = failed(1, "payments", "builtins.ConnectionError", **fields)
    filters = dict(re.findall(r"`(\w+)=([^`]+)`", manual.split("## Searching")[0]))
    assert len(filters) == 8
    assert client.get("/jobs/", filters | {"since": ""}).status_code == 200
    assert listed(client.get("/jobs/", filters | {"until": ""})) == [job_id]

    one, several, http = re.findall(r"\| `([\[{].*)` \|", manual)
    [reference] = add_jobs(engine=Engine.HTTP)
    carry_out("cancel", [reference])
    for jobs_to_edit, text in ([job_id], one), (failed(2), several), ([reference], http):
        assert carry_out("edit", jobs_to_edit, arguments=text).done == len(jobs_to_edit)
