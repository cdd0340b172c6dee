"""Acting on jobs through the API."""

import json

from queues.controls import namespaces, pauses
from queues.db.targets import Target
from queues.models import AuditEntry, FinishedJob, Job, Repair
from queues.sweep import steps
from tests.support import deck
from tests.support.repairs import failed, scheduled

FAILED = {"state": "failed"}


def preview(client, action="retry", status=201, **body):
    return client.send_to("/api/repairs", status, action=action, **body or {"filter": FAILED})


def send(client, repair, verb="confirm", status=200, **body):
    return client.send_to(f"/api/repairs/{repair['id']}/{verb}", status, **body)


def test_only_the_previewed_jobs_are_touched_however_often_it_is_confirmed(api, small_batches):
    jobs, client = failed(25), api(name="script")
    seen = preview(client)
    assert (seen["title"], seen["status"], Job.objects.count()) == ("Retry 25 jobs", "preview", 0)
    assert "25 jobs in default, which has no worker for Django jobs." in seen["effects"]
    failed()
    assert send(client, seen, reason="fixed")["done"] == send(client, seen)["done"] == 10
    viewer = api("viewer")
    [listed] = viewer.read("/api/repairs")["repairs"]
    assert (listed["untouched"], listed["reason"]) == (15, None)
    assert "sweep" in viewer.read(f"/api/repairs/{seen['id']}")["warning"]
    steps.run_all()
    assert viewer.read(f"/api/repairs/{seen['id']}")["message"] == "Retried 25 jobs."
    assert sorted(Job.objects.values_list("id", flat=True)) == jobs
    entry = AuditEntry.objects.get(action="retry")
    assert (entry.actor, entry.entrance, entry.reason) == ("script", "api", "fixed")


def test_a_stop_leaves_the_rest(api, small_batches):
    failed(25)
    client = api()
    running = send(client, preview(client))
    assert send(client, running, "stop")["message"] == "Retried 10 jobs. Left 15 untouched."
    steps.run_all()
    assert Job.objects.count() == 10


def test_a_preview_whose_words_no_longer_hold_is_not_confirmed(api):
    failed(2)
    pauses.pause(deck.colleague, deck.target())
    seen = preview(client := api())
    assert "which is paused: nothing starts" in seen["effects"][1]
    pauses.resume(deck.colleague, deck.target())
    assert send(client, seen, status=409, seen=seen["seen"])["reason"] == "changed"
    again = client.read(f"/api/repairs/{seen['id']}")
    assert send(client, seen, seen=again["seen"])["done"] == 2


def test_a_tasks_pause_shows_in_the_preview_and_on_the_job(api):
    [job], client = failed(task="shop.bill"), api()
    before = preview(client)
    pauses.pause(deck.colleague, Target("default", task="shop.bill"))
    send(client, before, status=409, seen=before["seen"])
    assert "For 1 of them the task or group is paused" in " ".join(preview(client)["effects"])
    send(client, before)
    assert client.read(f"/api/jobs/{job}")["holds"][0]["scope"] == "task"


def test_a_purge_takes_an_admin_and_the_typed_name(api):
    failed(2, "mail")
    operator, admin = api(), api("admin")
    assert preview(operator, "purge", 403)["allowed_roles"] == ["admin"]
    seen = preview(admin, "purge")
    assert send(operator, seen, status=403, typed_name="mail")["allowed_roles"] == ["admin"]
    assert "Type mail" in send(admin, seen, status=422)["message"]
    assert send(admin, seen, typed_name=seen["typed_name"])["message"] == "Purged 2 jobs."


def test_a_selection_that_could_mean_more_than_was_intended_is_refused(api):
    [job], client = failed(), api()
    for body in (
        {"filter": None},
        {"filter": {}},
        {"job_ids": []},
        {"job_ids": [True]},
        {"job_ids": [job], "filter": FAILED},
        {"filter": FAILED, "queue": "mail"},
        {"filter": FAILED | {"task_queue": "mail"}},
        {"filter": FAILED | {"queue": None}},
        {"filter": FAILED | {"task": " "}},
        {"filter": {"state": "waiting"}},
    ):
        preview(client, status=422, **body)
    nothing = preview(client, status=409, filter=FAILED | {"queue": "defualt"})
    assert nothing["reason"] == "no_jobs" and "Did you mean default?" in nothing["message"]
    assert not Repair.objects.exists()


def test_several_jobs_keyword_arguments_are_edited(api):
    failed(2, payload='{"args":[1],"kwargs":{"old":1}}')
    client, edit = api(), {"arguments": '{"region": "eu"}', "remove": "old"}
    send(client, preview(client), status=422, **edit)
    send(client, preview(client, "edit"), **edit)
    edited = [json.loads(job.payload) for job in Job.objects.all()]
    assert edited == [{"args": [1], "kwargs": {"region": "eu"}}] * 2


def test_each_action_works_on_one_job_in_one_request(api):
    [job], client = scheduled(), api("admin")

    def act(action, status=200, **body):
        return client.send_to(f"/api/jobs/{job}/{action}", status, **body)["message"]

    assert "applies only to failed or cancelled" in act("retry", 409)
    assert act("run-now") == f"Made job {job} due now."
    assert (act("cancel"), act("retry")) == (f"Cancelled job {job}.", f"Retried job {job}.")
    act("cancel")
    assert "not usable JSON" in act("edit", 422, arguments="{")
    act("edit", arguments='{"args": [2], "kwargs": {}}')
    assert json.loads(deck.take()[0].payload)["args"] == [2]
    assert act("cancel") == f"Asked job {job} to stop."
    [job] = failed()
    act("purge")
    act("purge", 404)
    assert not Repair.objects.filter(status="preview").exists()


def test_an_http_jobs_arguments_are_kept_as_written(api):
    client, written = api(), '{"amount": 1.10, "id": 12345678901234567890}'
    client.start(activity_id="a")
    path = f"/api/jobs/{client.read('/api/jobs/find?id=a')['jobs'][0]['id']}"
    client.send_to(f"{path}/cancel")
    client.send_to(f"{path}/edit", arguments=written)
    assert client.read(path)["arguments"] == written


def test_another_namespaces_jobs_and_repairs_are_out_of_reach(api):
    namespaces.create_namespace(deck.admin, "eu")
    [job], client = failed(namespace="eu"), api("admin", ["default"])
    theirs = preview(api(namespace="eu"))
    client.read(f"/api/repairs/{theirs['id']}", status=404)
    for verb in ("confirm", "stop"):
        send(client, theirs, verb, 404)
    for action in ("retry", "edit", "run-now", "cancel", "purge"):
        client.send_to(f"/api/jobs/{job}/{action}", 404, arguments="{}")
    preview(client, status=409, job_ids=[job])
    assert FinishedJob.objects.get().id == job
