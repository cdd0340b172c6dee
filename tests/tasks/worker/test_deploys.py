"""Real workers that know different tasks."""

import pytest

from queues.models import FinishedJob, Worker
from queues.tasks.compat import Task
from tests.support import tasks, wait_until
from tests.support.deck import add_jobs, state
from tests.support.results import finished

pytestmark = pytest.mark.slow

FRAMEWORK = Task.__module__.removesuffix(".base")
HEADER = "from queues.tasks import task\n"


def test_an_old_worker_leaves_the_500_jobs_of_a_new_task_to_a_new_worker(worker, tmp_path):
    (tmp_path / "release.py").write_text(f"{HEADER}@task\ndef new(): pass")
    worker("--build", "old")
    add_jobs(250, task="release.new")
    assert finished(tasks.echo.enqueue()).status == "SUCCESSFUL"
    assert state().counts["waiting"] == 250
    assert state().unknown_tasks == {"django": ["release.new"]}

    worker("--build", "new", "--import", "release", env={"PYTHONPATH": tmp_path})
    assert not state().troubles
    add_jobs(250, task="release.new")
    wait_until(lambda: FinishedJob.objects.filter(task="release.new").count() == 500, 120)

    ran = FinishedJob.objects.filter(task="release.new").values_list("state", "spent", "worker")
    assert set(ran) == {("succeeded", 1, Worker.objects.get(build="new").name)}


def test_tasks_that_are_declared_late_or_for_another_backend_run(spawn, tmp_path):
    files = {
        "two_backends": f"""
from deck.settings import *
TASKS["other"] = {{"BACKEND": "{FRAMEWORK}.backends.dummy.DummyBackend"}}
""",
        "early": f"""{HEADER}
@task
def load(): import late
@task(backend="other")
def elsewhere(): pass
""",
        "late": f"""{HEADER}
@task
def here(): pass
@task(backend="other")
def elsewhere(): pass
""",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    for path in ("late.here", "late.elsewhere", "early.elsewhere", "early.load"):
        add_jobs(task=path)
    env = {"PYTHONPATH": tmp_path, "DJANGO_SETTINGS_MODULE": "two_backends"}
    spawn("python", "-m", "django", "deck_worker", "--import", "early", env=env)

    wait_until(lambda: FinishedJob.objects.count() == 4)
    assert set(FinishedJob.objects.values_list("state", "spent")) == {("succeeded", 1)}
