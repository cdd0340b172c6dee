"""Searching by argument, and the names that the filters offer."""

import logging

import pytest

from queues.controls import namespaces
from queues.errors import Forbidden
from queues.models import AuditEntry, Delivery, FinishedJob, Repair
from queues.reports import jobs
from queues.sweep import steps
from tests.support.deck import add_jobs, admin, principal
from tests.support.repairs import failed, succeeded, where

SECRET = "ada@example.com"
ADAS = f'{{"args":["{SECRET}"],"kwargs":{{}}}}'


def listed(seen):
    return sorted(map(int, seen.texts(".job-id")))


def test_a_purge_by_argument_shows_the_value_to_its_author_and_keeps_it_nowhere(visit, caplog):
    caplog.set_level(logging.DEBUG)
    hers, others = failed(2, payload=ADAS), failed(3)
    found = visit("admin").open("jobs", state="failed", argument=f" {SECRET} ")
    assert (listed(found), found.text("[aria-current] .num")) == (hers, "2")

    step = found.press("Purge…", job=[])
    assert "Purge 2 jobs" in step.text() and f"Their arguments match {SECRET}." in step.text()
    viewer, repair = visit("viewer"), Repair.objects.get()
    assert SECRET not in viewer.client.get(f"/repairs/{repair.id}/").text
    step.press("Purge 2 jobs", typed_name="default")

    assert sorted(FinishedJob.objects.values_list("id", flat=True)) == others
    assert (
        "with a given value in their arguments" in viewer.client.get(f"/repairs/{repair.id}/").text
    )
    stored = [list(model.objects.values()) for model in (Repair, AuditEntry, Delivery)]
    assert SECRET not in str(stored) + str([vars(record) for record in caplog.records])


def test_a_viewer_learns_nothing_from_a_search_not_even_a_count(visit):
    failed(payload=ADAS)
    viewer = visit("viewer")
    assert not viewer.open("jobs", state="failed").html.select("[name=argument]")
    refused = viewer.open("jobs", state="failed", argument=SECRET)
    assert (refused.status, listed(refused)) == (403, [])
    for report in jobs.jobs, jobs.count:
        for outsider in principal("viewer"), principal("admin", namespaces=["billing"]):
            with pytest.raises(Forbidden):
                report(outsider, where(argument=SECRET))


def test_a_value_that_cannot_be_used_is_marked_and_one_not_found_gets_advice(me):
    failed(payload=ADAS)
    refused = me.open("jobs", state="failed", argument="*")
    assert refused.status == 400 and "Give a value" in refused.text("#id_argument_error")
    assert "must match as a whole" in me.open("jobs", state="failed", argument="ada").text()


def test_the_filters_offer_this_namespaces_names_and_part_of_one_leads_to_the_whole(visit):
    namespaces.create_namespace(admin, "billing")
    failed(task="billing.charge", kind="billing.Timeout", namespace="billing")
    charges = failed(2, task="shop.charge", kind="requests.Timeout")
    failed(task="shop.charge_again"), succeeded(task='shop.<b>"mail"')
    steps.run_all()
    viewer = visit("viewer", ["default"])

    seen = viewer.open("jobs", state="failed", task=" CHARGE ")
    offered = [option["value"] for option in seen.html.select("#task-names option")]
    assert offered == ['shop.<b>"mail"', "shop.charge", "shop.charge_again"]
    assert seen.text(".near-names") == "Did you mean the task shop.charge or shop.charge_again?"
    assert listed(seen) == [] and "billing" not in seen.text()
    assert listed(seen.follow("shop.charge")) == charges

    groups = viewer.open("failures", error="timeout").follow("requests.Timeout")
    assert groups.texts("#failure-rows [data-label=Jobs]") == ["2"]
    assert not viewer.open("jobs", state="waiting", task="shop.charge").text(".near-names")


def test_a_search_that_gave_up_is_not_repeated_for_its_count(me, monkeypatch):
    add_jobs(payload='{"args": [4711], "kwargs": {}}'), add_jobs(100)
    monkeypatch.setattr(jobs, "MOST_READ", 20)
    monkeypatch.delattr(jobs, "count")
    seen = me.open("jobs", state="waiting", argument="4711")
    assert seen.text("#states [aria-current]") == "Waiting at least 1"
