"""The examples in the manual's pages on the API, HTTP workers and deckctl, run as written."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from queues.audit.entries import LOG_EVENTS, Action
from queues.controls import pauses
from queues.models import AuditEntry
from tests.api.routes import ROUTES
from tests.support import deck, require_program, wait_until
from tests.support.manual import ROOT, answers, examples
from tests.support.repairs import failed


@pytest.fixture
def run(spawn, site, make_token):
    require_program("curl"), require_program("jq")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script, role="operator", program="sh"):
        env = {"DECK_URL": site.url, "DECK_TOKEN": make_token(role), "PATH": path, "no_proxy": "*"}
        return spawn(program, "-c", script, env=env)

    return run


def test_the_pause_example_gives_an_answer_of_the_documented_shape(run):
    paused, resumed = answers(run(examples("docs/api.md")[0]))
    [documented] = map(json.loads, examples("docs/api.md", "json"))
    assert (paused["outcome"], resumed["outcome"]) == ("paused", "resumed")
    assert paused.keys() == documented.keys()
    assert paused["holds"][0].keys() == documented["holds"][0].keys()


def test_the_repair_example_retries_the_failed_jobs(run):
    failed(2, "payments")
    [script] = [one for one in examples("docs/api.md") if "repairs" in one]
    assert answers(run(script))[0]["message"] == "Retried 2 jobs."


def test_the_consume_pause_example_pauses_and_resumes(run, api, settings):
    settings.DECK_CONSUME_PAUSE_ENABLED = True
    api("worker").register()
    assert [one["active"] for one in answers(run(examples("docs/api.md")[-1]))] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("language", ["sh", pytest.param("python", marks=pytest.mark.slow)])
def test_each_example_worker_runs_the_example_job(run, api, language):
    operator = api()
    workers = [one for one in examples("docs/http-workers.md", language) if "batch/" not in one]
    run(workers[-1], "worker", language)
    [started] = answers(run(examples("docs/http-workers.md")[0]))
    wait_until(lambda: operator.activity(started)["status"] == "completed", 90)
    five = {"sh": 5, "python": {"codec": "avro", "blob": "wwHioz3/VYAiNwQK"}}
    assert operator.activity(started)["result"] == five[language]


def test_the_example_batch_worker_completes_and_fails_jobs(run, api):
    operator = api()
    jobs = [operator.start("maths", activity_type="sum", input=one) for one in ([2, 3], "?", [4])]
    [script] = [one for one in examples("docs/http-workers.md", "python") if "batch/" in one]
    run(script, "worker", "python")
    wait_until(lambda: all(operator.activity(job)["status"] != "running" for job in jobs), 90)
    first, second, third = map(operator.activity, jobs)
    assert (first["result"], second["closed_reason"], third["result"]) == (5, "TypeError", 4)


def test_the_deckctl_examples_work(deckctl):
    for line in examples("docs/deckctl.md")[0].splitlines():
        deckctl(*shlex.split(line)[1:])
    actions = (
        AuditEntry.objects.filter(queue="payments").order_by("id").values_list("action", flat=True)
    )
    assert list(actions) == ["pause", "set_limits", "resume", "set_limits"]


def test_the_deckctl_jobs_examples_work(deckctl):
    failed(2, "payments", kind="builtins.TimeoutError")
    [script] = [one for one in examples("docs/deckctl.md") if "deckctl jobs" in one]
    said = [deckctl(*shlex.split(line)[1:]).stdout for line in script.splitlines()]
    assert said[-1] == "Retried 2 jobs.\n"


def test_the_deploy_recipe_migrates_only_once_drained_and_lifts_only_its_own_pause(run):
    deck.add_jobs(2)
    [running] = deck.take()
    pauses.pause(deck.colleague, deck.target("mail"))
    stand_ins = (
        'python() { echo "migrating"; deckctl status; }; systemctl() { echo "restarting"; }\n'
    )
    script = run(stand_ins + examples("docs/deckctl.md")[1])
    script.wait_for_output("Waiting:")
    assert "migrating" not in script.output() and not deck.take()

    deck.succeed(running)
    assert re.search(r"migrating.*default +Paused, drained.*restarting", script.finish(), re.S)
    assert deck.take() and deck.state("mail").holds


def test_every_controls_log_event_is_in_the_manual():
    manual = (ROOT / "docs/monitoring.md").read_text()
    events = {event for action in Action for event in LOG_EVENTS.get(action, [action])}
    assert {event for event in events if f"`{event}`" not in manual} == set()


def test_the_openapi_document_has_every_route(api):
    paths = api(None).read("/api/openapi.json")["paths"]
    documented = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    hidden = re.compile(r"HEAD |.*({rest}|/api/docs|openapi|/workflows/)")
    assert documented == {str(route) for route in ROUTES if not hidden.match(str(route))}


def test_each_operation_has_an_id_of_its_own_made_from_its_method_and_path(api):
    paths = api(None).read("/api/openapi.json")["paths"]
    ids = [details["operationId"] for methods in paths.values() for details in methods.values()]
    assert len(set(ids)) == len(ids)
    assert paths["/api/gates/{worker_id}"]["delete"]["operationId"] == "delete_gates_worker_id"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_the_reference_page_loads_from_deck_alone_and_can_pause_a_queue(page, site, make_token):
    problems, addresses = [], []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{site.url}/api/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".auth-container input").fill(make_token())
    page.locator(".auth-btn-wrapper .authorize").click()
    page.locator(".auth-btn-wrapper .btn-done").click()
    page.get_by_text("Pause Queue").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("task_queue").fill("a/b")
    page.get_by_role("button", name="Execute").click()
    page.locator(".live-responses-table").get_by_text('"outcome"').wait_for()

    assert deck.state("a/b").holds
    assert not problems
    assert all(address.startswith((site.url, "data:", "blob:")) for address in addresses)
