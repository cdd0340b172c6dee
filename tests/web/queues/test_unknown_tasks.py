"""What the pages say of a task that no live worker knows."""

import pytest

from queues.controls import builds, pauses
from queues.dispatch import workers
from queues.models import Engine
from queues.sweep import steps
from tests.support.deck import add_jobs, backdate, operator, state, target
from tests.support.visitor import add_worker

TASK = "shop.emails.send"
REMEDY = "Deploy the code, or add --import shop.emails to a worker."


@pytest.fixture
def job():
    add_worker("old", tasks=["shop.tasks.old"])
    [job] = add_jobs(task=TASK)
    backdate("deck_job", 120, "ready_at")
    steps.run_all()
    return job


def obstacles(me, job):
    return me.open("jobs", state="waiting").follow(str(job)).text("#obstacles li")


def sentences():
    return [trouble.sentence for trouble in state().troubles]


def test_the_verdict_and_the_jobs_page_name_the_module_until_a_worker_knows_it(me, job):
    seen = me.open()
    assert seen.text("#verdict h1") == "default has a task that no live worker knows"
    assert seen.text("#queue-default .state p") == f"No live worker knows {TASK}. {REMEDY}"
    assert obstacles(me, job) == f"No live worker knows this task. {REMEDY}"

    add_worker("new", tasks=[TASK])
    assert me.open().text("#verdict h1") == "default is falling behind (task send)"
    assert "in line for a free worker" in obstacles(me, job)


def test_a_worker_that_is_silent_gone_or_on_another_queue_does_not_count(job):
    add_worker("silent", tasks=[TASK])
    backdate("deck_worker", 601, "last_seen_at")
    workers.touch("default", "old")
    add_worker("gone", tasks=[TASK])
    workers.deregister("default", "gone")
    add_worker("elsewhere", ["other"], tasks=[TASK])
    add_worker("http", engine=Engine.HTTP, details={"tasks": None})

    assert sentences() == [f"No live worker knows {TASK}. {REMEDY}"]


def test_a_task_that_only_a_draining_build_knows_is_named(job):
    add_worker("new", tasks=[TASK], build="2")
    builds.drain_build(operator, target(), "2")

    assert sentences() == [f"No live worker outside a draining build knows {TASK}. {REMEDY}"]


def test_a_queue_that_is_held_or_has_no_worker_says_only_that(job):
    pauses.pause(operator, target())
    assert sentences() == []

    pauses.resume(operator, target())
    workers.deregister("default", "old")
    assert sentences() == ["No Django worker is in touch."]


def test_http_jobs_are_named_too_and_a_name_stays_text(me):
    add_worker(engine=Engine.HTTP, details={"tasks": ["sum"]})
    [job] = add_jobs(task="<b>crop</b>", engine=Engine.HTTP)
    steps.run_all()

    remedy = "Start an HTTP worker that registers it."
    assert (
        me.open().text("#queue-default .state p") == f"No live worker knows <b>crop</b>. {remedy}"
    )
    assert obstacles(me, job) == f"No live worker knows this task. {remedy}"
