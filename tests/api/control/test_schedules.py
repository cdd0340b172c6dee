from queues.controls import namespaces
from queues.models import AuditEntry, Job
from tests.support.deck import admin, succeed, take
from tests.support.recurring import TASK, declared, start_worker

PATH = f"/api/task-schedules/{TASK}"


def test_a_schedule_is_listed_run_and_switched(api):
    start_worker("a", declared("0 3 29 2 *", zone="Europe/Berlin"))
    client = api(name="deploy")
    ran = client.send_to(f"{PATH}/run-now")
    assert (ran["outcome"], ran["job_id"]) == ("enqueued", Job.objects.get().id)
    assert ran["schedule"]["unfinished_job"]["state"] == "waiting"
    assert client.call("POST", f"{PATH}/run-now")["outcome"] == "already_enqueued"
    succeed(*take())

    [listed] = api("viewer").read("/api/task-schedules")["schedules"]
    assert (listed["task"], listed["status"], listed["unfinished_job"]) == (TASK, "on", None)
    assert listed["next_at"].endswith("-02-29T02:00:00.000000Z")
    assert listed["last_outcome"]["state"] == "succeeded"

    off = client.send_to(f"{PATH}/switch-off", reason="bad data")["schedule"]
    assert (off["status"], off["next_at"]) == ("off", None)
    assert off["switched_off"]["reason"] == "bad data"
    assert off["notes"][0].startswith("Switched off by deploy (token) ")
    assert client.send_to(f"{PATH}/switch-on")["schedule"]["next_at"] == listed["next_at"]
    assert AuditEntry.objects.filter(subject=TASK, entrance="api").count() == 3


def test_a_schedule_is_reached_only_in_its_own_namespace(api):
    start_worker("a", declared())
    namespaces.create_namespace(admin, "eu")
    client = api("operator", ["eu"], "eu")
    assert client.read("/api/task-schedules") == {"namespace": "eu", "schedules": []}
    for action in "run-now", "switch-off", "switch-on":
        assert client.send_to(f"{PATH}/{action}", 404)["reason"] == "not_found"
