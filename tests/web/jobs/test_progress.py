"""A running job's progress, on its page, in the list and in the API."""

import pytest

from queues.dispatch import job_progress
from tests.support.api import queue_path
from tests.support.deck import add_jobs, snooze, take
from tests.support.visitor import page_of

NOTE = "<b>ada@example.com</b>"


@pytest.fixture
def leases():
    add_jobs(3)
    measured, unmeasured, _ = leases = take(3)
    job_progress.save(
        {
            (measured.id, measured.attempt): (2500, 10_000, NOTE),
            (unmeasured.id, unmeasured.attempt): (7, None, ""),
        }
    )
    return leases


def bars(seen):
    return [(bar["value"], bar["max"]) for bar in seen.html.select("progress")]


def test_a_jobs_page_and_the_running_list_show_a_bar_and_the_note_as_text(me, leases, settings):
    settings.USE_THOUSAND_SEPARATOR = True
    measured, unmeasured, silent = leases

    page = page_of(me, measured.id)
    assert bars(page) == [("2500", "10000")]
    assert page.text("#job-progress .panel-body") == f"2,500 of 10,000 (25%) {NOTE}"
    assert page_of(me, unmeasured.id).text("#job-progress .panel-body") == "7 so far"
    assert not page_of(me, silent.id).text("#job-progress")

    listed = me.open("jobs", state="running")
    assert bars(listed) == [("2500", "10000")]
    assert listed.texts(".job-progress") == ["2,500 of 10,000 (25%)", "7 so far"]
    assert NOTE in listed.text(f"#job-{measured.id}")


def test_a_viewer_sees_the_bar_and_not_the_note(visit, api, leases):
    viewer = visit("viewer")
    for seen in page_of(viewer, leases[0].id), viewer.open("jobs", state="running"):
        assert bars(seen) == [("2500", "10000")]
        assert b"ada@" not in seen.response.content

    for role, note in ("viewer", None), ("operator", NOTE):
        first, second, third = (
            lease["progress"] for lease in api(role).read(queue_path())["current_leases"]
        )
        assert first.pop("changed_at")
        assert first == {
            "done": 2500,
            "total": 10000,
            "note": note,
            "text": "2,500 of 10,000 (25%)",
        }
        assert (second["total"], third) == (None, None)


def test_the_next_attempt_starts_with_no_bar(me, api, leases):
    snooze(leases[0])
    assert not bars(page_of(me, leases[0].id))
    [again] = take()

    assert not bars(page_of(me, again.id))
    assert not bars(me.open("jobs", state="running"))
    described = api().read(queue_path())["current_leases"]
    assert [one["progress"] for one in described if one["task_id"] == str(again.id)] == [None]
