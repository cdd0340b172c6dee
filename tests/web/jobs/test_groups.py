"""A job's group and its own max attempts: showing them, and listing and acting by group."""

import pytest

from queues.controls.limits import set_limits
from queues.models import FinishedJob, Job, Repair
from queues.reports import failures, http_jobs
from tests.support.deck import add_jobs, fail, operator, take, target
from tests.support.repairs import where
from tests.support.visitor import page_of

ODD = "<b>customer:7 & %"


def listed(seen):
    return list(map(int, seen.texts(".job-id")))


def test_a_jobs_page_and_its_row_lead_to_its_group_in_every_queue(me):
    ours = add_jobs(group=ODD, group_limit=2) + add_jobs(queue="other", group=ODD)
    [plain], _ = add_jobs(), add_jobs(group="customer:70")

    assert page_of(me, ours[0]).text("#group") == f"{ODD}, at most 2 at a time"
    assert page_of(me, ours[1]).text("#group") == ODD
    assert not page_of(me, plain).text("#group")
    for seen in page_of(me, ours[0]), me.open("jobs", state="waiting"):
        assert listed(seen.follow(ODD)) == ours
    typed = me.open("jobs", state="waiting", group=f" {ODD} ")
    assert (listed(typed), typed.text("#states [aria-current]")) == (ours, "Waiting 2")
    assert "No waiting job matches" in me.open("jobs", state="waiting", group="customer").text()


@pytest.mark.parametrize("group", ["a\x00b", "x" * 256], ids=["NUL", "long"])
def test_a_group_that_cannot_exist_is_refused(me, api, group):
    assert me.open("jobs", state="waiting", group=group).status == 400
    assert api().get("/api/activities", params={"group": group}).status_code == 422


def test_an_action_on_all_that_match_touches_only_the_group(me):
    ours, _ = add_jobs(2, group="customer:7"), add_jobs(2, group="customer:8") + add_jobs()

    step = me.open("jobs", state="waiting", group="customer:7").press("Cancel…", job=[])
    assert "Waiting jobs in all queues, group customer:7." in step.text()
    step.press("Cancel 2 jobs")

    assert listed(me.open("jobs", state="cancelled", group="customer:7")) == ours[::-1]
    assert Job.objects.count() == 3


def test_failures_are_counted_and_retried_by_group(me, monkeypatch):
    ours = add_jobs(2, group="customer:7")
    add_jobs(2, group="customer:8"), add_jobs()
    fail(*take(5))

    page = me.open("failures", group="customer:7")
    assert page.texts('#failures [data-label="Jobs"]') == ["2"]
    assert me.open("failures").texts('#failures [data-label="Jobs"]') == ["5"]
    monkeypatch.setattr(failures, "MOST_READ", 4)
    [cut] = failures.failures(operator, where(group="customer:7")).cuts
    assert cut.read == 4

    me.open("jobs", state="failed", group="customer:7").press("Retry…", job=[]).press(
        "Retry 2 jobs"
    )
    assert Repair.objects.get().done == 2 and FinishedJob.objects.count() == 3
    assert listed(me.open("jobs", state="waiting", group="customer:7")) == ours


@pytest.mark.parametrize("most_read", [2, 1000])
def test_the_api_lists_a_groups_live_and_finished_jobs_a_bounded_stretch_at_a_time(
    api, monkeypatch, most_read
):
    monkeypatch.setattr(http_jobs, "MOST_READ", most_read)
    client = api()
    for number, group in enumerate("aababbbbba"):
        client.start(activity_id=f"job-{number}", group=group)
        if number in (0, 3, 4):
            client.send_to(f"/api/activities/job-{number}/cancel")

    pages = [client.read("/api/activities", params={"group": " a ", "page_size": 2})]
    while token := pages[-1]["next_page_token"]:
        asked = {"group": "a", "page_size": 2, "next_page_token": token}
        pages.append(client.read("/api/activities", params=asked))

    found = [job["activity_id"] for page in pages for job in page["activities"]]
    assert found == ["job-9", "job-3", "job-1", "job-0"]
    assert pages[0]["activity_count"] == (2 if most_read == 1000 else 1)


def test_the_pages_say_that_a_tasks_own_max_attempts_wins(me):
    set_limits(operator, target(), {"max_attempts": 3})
    [own], [plain] = add_jobs(options={"max_attempts": 5}), add_jobs()

    said = page_of(me, own).text("#job-facts")
    assert "0 of 5 used" in said
    assert "5, set by the task. That wins over the queue's 3." in said
    assert "0 of 3 used" in page_of(me, plain).text("#job-facts")
    assert not page_of(me, plain).text("#own-attempts")
    limits = me.open("queue", queue="default").texts("#limits dd")
    assert "3, unless the task sets its own" in limits
