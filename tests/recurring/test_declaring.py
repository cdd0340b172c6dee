"""`schedule` and `time_zone` on a task, from its import to a real worker."""

from datetime import UTC, datetime
from importlib import import_module
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from django.forms.models import model_to_dict

from queues.models import Declaration, FinishedJob, Job, TaskSchedule
from queues.tasks import declared, discovery, task
from queues.tasks.compat import InvalidTask
from queues.tasks.recurring import cron_of
from queues.tasks.worker import schedules
from tests.support import wait_until
from tests.support.manual import examples
from tests.support.recurring import make_due, occur, start_worker

MODULE = "tests.recurring.nightly"


@pytest.fixture(autouse=True)
def _forget_these_tasks(monkeypatch):
    monkeypatch.setattr(declared, "_by_path", {})
    monkeypatch.setattr(discovery, "not_imported", set())


def plain():
    pass


def flexible(context, days=1, *more, region="eu", **rest):
    pass


def needy(customer, *, region):
    pass


@pytest.mark.parametrize("backend", ["DeckBackend", "another"])
@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"schedule": ""}, "schedule cannot be ''. A cron schedule has five fields"),
        ({"schedule": "0 0 3 * * *"}, "schedule .* five fields"),
        ({"schedule": "@daily"}, "schedule .* five fields"),
        ({"schedule": "61 3 * * *"}, "schedule .* Bad minute"),
        ({"schedule": "0 3 30 2 *"}, "schedule .* Bad day-of-month"),
        ({"schedule": "0 3 */20 2 1#5"}, "schedule .* never comes round"),
        ({"schedule": "0," * 200 + "0 * * * *"}, "schedule .* 255 characters"),
        ({"schedule": 60}, "schedule must be a cron expression"),
        ({"schedule": "0 3 * * *", "time_zone": "Berlin"}, "time_zone cannot be 'Berlin'"),
        ({"schedule": "0 3 * * *", "time_zone": ""}, "time_zone cannot be ''"),
        ({"schedule": "0 3 * * *", "time_zone": UTC}, "time_zone must be a name"),
        ({"time_zone": "UTC"}, "time_zone needs a schedule"),
    ],
)
def test_a_mistake_is_refused_at_import_naming_the_option(settings, backend, options, says):
    if backend == "another":
        package = InvalidTask.__module__.rpartition(".")[0]
        settings.TASKS = {"default": {"BACKEND": f"{package}.backends.dummy.DummyBackend"}}
    with pytest.raises(InvalidTask, match=says):
        task(**options)(plain)


def test_a_task_with_required_arguments_cannot_be_scheduled():
    with pytest.raises(InvalidTask, match=r"schedule .* needy requires customer, region"):
        task(schedule="* * * * *")(needy)
    assert cron_of(task(schedule="* * * * *", takes_context=True)(flexible))


def test_the_zone_defaults_to_the_projects_and_stray_spaces_do_not_matter(settings):
    settings.TIME_ZONE = "America/Chicago"
    cron = cron_of(task(schedule=" 0  3 * * mon ")(plain))
    assert (cron.expression, cron.time_zone) == ("0 3 * * MON", "America/Chicago")
    due = cron.next_after(datetime(2030, 1, 1, tzinfo=UTC))
    assert due == datetime(2030, 1, 7, 3, tzinfo=ZoneInfo("America/Chicago"))


def test_the_pages_example_declares_what_it_says():
    exec(examples("docs/schedules.md", "python")[0], {"__name__": "shop"})
    [(cron, kind, _)], _ = schedules.of_namespace("default")
    assert (str(cron), kind["task"]) == (
        "at 03:00 every day (Europe/Berlin)",
        "shop.nightly_report",
    )


def test_a_worker_declares_a_schedule_only_in_its_tasks_namespace():
    task(schedule="0 3 * * *")(plain)
    assert schedules.declare("eu") == {} and not Declaration.objects.exists()
    assert len(schedules.declare("default")["declarations"]) == 1


@pytest.mark.parametrize("option", ["group", "unique"])
def test_a_function_that_raises_costs_a_worker_only_that_schedule(option, caplog):
    task(schedule="0 3 * * *", **{option: lambda: 1 / 0})(plain)
    task(schedule="0 3 * * *", takes_context=True)(flexible)
    assert schedules.declare("default") == {
        "declarations": [Declaration.objects.get(task=f"{__name__}.flexible").id],
        "failed_to_load": [f"{__name__}.plain"],
    }
    assert f"schedule_not_declared task={__name__}.plain" in caplog.text


def test_a_worker_says_which_modules_it_failed_to_import(tmp_path, monkeypatch):
    (package := tmp_path / "half_broken" / "tasks").mkdir(parents=True)
    (package / "reports.py").write_text("1 / 0")
    monkeypatch.syspath_prepend(tmp_path)
    app = SimpleNamespace(name="half_broken", module=import_module("half_broken"))
    monkeypatch.setattr(discovery, "apps", SimpleNamespace(get_app_configs=lambda: [app]))
    task(plain)
    discovery.import_tasks()
    assert schedules.declare("default") == {"failed_to_load": ["half_broken.tasks.reports"]}


def test_a_scheduled_job_is_the_job_that_an_enqueue_makes():
    from tests.recurring.nightly import report

    def made():
        fields = model_to_dict(
            Job.objects.get(), exclude=["id", "nonce", "enqueued_at", "ready_at"]
        )
        Job.objects.all().delete()
        return fields

    report.enqueue()
    ordinary = made()
    start_worker("a", *schedules.of_namespace("default")[0])
    occur()
    assert made() == ordinary and ordinary["options"]["start_to_close"] == 300
    assert ordinary["unique_key"] and ordinary["group"] == "report:eu"


@pytest.mark.slow
def test_real_workers_run_each_occurrence_once_and_make_up_for_downtime(worker, spawn):
    running = [worker("--import", MODULE), worker("--import", MODULE, "--processes", "2")]
    wait_until(TaskSchedule.objects.exists)
    for count in (1, 2, 3):
        make_due()
        wait_until(lambda count=count: FinishedJob.objects.count() >= count)
    wait_until(lambda: TaskSchedule.objects.get().outcome == "succeeded")
    for one in running:
        one.terminate()
        one.finish()
    ended = list(FinishedJob.objects.values_list("state", "result"))
    assert ended == [("succeeded", '"eu"')] * 3 and not Job.objects.exists()
    assert Declaration.objects.count() == 1

    make_due(seconds_ago=30 * 86400)
    spawn("deck", "worker", "--import", MODULE, "--until-empty").finish()
    assert FinishedJob.objects.count() == 4 and not Job.objects.exists()
