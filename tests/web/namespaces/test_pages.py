from datetime import timedelta

import pytest

from queues.controls import namespaces, pauses
from queues.db.targets import Target
from queues.models import AuditEntry, FinishedJob, Namespace
from queues.sweep import steps
from queues.web.namespaces import verdicts
from tests.support import repairs
from tests.support.deck import add_jobs, admin, backdate, colleague, target
from tests.support.visitor import add_worker

pytestmark = pytest.mark.slow


@pytest.fixture
def boss(visit):
    namespaces.create_namespace(admin, "eu", "<b>Europe</b>", 30)
    return visit("admin")


def stored(name="eu"):
    return Namespace.objects.filter(name=name).values_list("description", "retention_days").first()


def test_the_list_gives_each_namespaces_own_verdict_and_links_into_it(boss):
    for name in ("asia", "us"):
        namespaces.create_namespace(admin, name)
    add_worker(), add_jobs(3, "mail", "eu"), pauses.pause(colleague, Target("asia", task="bill"))
    seen = boss.open().follow("All namespaces", within="#namespaces")
    assert seen.text("#summary p") == "2 of 4 need attention: asia, eu"
    verdicts = [boss.open(namespace=name).text("h1") for name in ("asia", "default", "eu", "us")]
    assert seen.texts("td.state") == verdicts and len(set(verdicts)) == 4
    assert seen.texts("#namespace-eu .num") == ["1", "3", "0", "30 days"]
    assert "<b>Europe</b>" in seen.text("#namespace-eu th")
    assert seen.follow("mail").text("#namespaces summary") == "Namespace eu"


def test_a_confined_viewer_sees_only_their_own_and_no_control(boss, visit):
    add_jobs(1, "secret")
    seen = visit("viewer", ["eu"]).open("namespaces")
    assert seen.texts("tbody th a") == ["eu"] and not seen.html.select("[data-dialog]")
    assert "default" not in seen.text("body") and "secret" not in seen.text("body")


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        ({"namespace": "EU"}, "already exists"),
        ({"namespace": "a b"}, "A namespace is"),
        ({"namespace": "us", "retention_days": "0"}, "from 1 to 365"),
        ({"namespace": "us", "description": "x" * 1001}, "1000 characters"),
    ],
)
def test_a_bad_new_namespace_is_refused_beside_its_field(boss, typed, says):
    seen = boss.open("add_namespace").press("Add namespace", **typed)
    assert seen.status == 400 and says in seen.text(".field .error") and not stored("us")


def test_adding_tidies_the_name_and_happens_once(boss):
    form = boss.open("namespaces").follow("Add a namespace")
    for _ in range(2):
        seen = form.press("Add namespace", namespace=" US ", description="States")
        assert seen.text("main > .notice") == "Added the namespace us."
    assert stored("us") == ("States", 7) and "us" in seen.texts("#namespaces a")


def test_a_confined_admin_adds_only_what_their_access_names(boss, visit):
    confined = visit("admin", ["eu"], name="confined")
    assert "Add a namespace" not in confined.open("namespaces").text()
    seen = confined.open("add_namespace").press("Add namespace", namespace="us")
    assert "that your access names" in seen.text(".error") and not stored("us")


def test_a_longer_retention_needs_no_typed_name(boss):
    form = boss.open("namespaces").follow("Edit eu")
    assert "nothing to change" in form.press("Review changes").text()
    step = form.press("Review changes", description="", retention_days="60")
    assert "from 30 days to 60 days" in step.text() and stored()[1] == 30
    step.press("Change namespace")
    assert stored() == ("", 60)


def test_a_shorter_retention_counts_what_it_deletes_and_asks_for_the_name(boss):
    repairs.succeeded(2, namespace="eu"), repairs.failed(1, namespace="eu"), repairs.succeeded(1)
    backdate("deck_finished_job", 5 * 86400, "finished_at")
    repairs.succeeded(1, namespace="eu")
    step = boss.open("edit_namespace", namespace="eu").press("Review changes", retention_days="2")
    assert "2 jobs that succeeded or were cancelled more than 2 days ago" in step.text()
    assert step.press("Shorten retention").status == 400 and stored()[1] == 30
    step.press("Shorten retention", typed_name="eu")
    steps.run_all()
    assert FinishedJob.objects.count() == 5 - 2


def test_an_edit_that_a_colleague_has_made_a_shortening_is_asked_again(boss):
    step = boss.open("edit_namespace", namespace="eu").press("Review changes", retention_days="60")
    namespaces.update_namespace(admin, "eu", retention_days=90)
    again = step.press("Change namespace")
    assert (again.status, stored()[1]) == (409, 90) and "Shorten retention" in again.texts("button")


def test_deleting_says_what_goes_and_asks_for_the_name(boss):
    repairs.failed(2, namespace="eu"), steps.run_all()
    step = boss.open("edit_namespace", namespace="eu").follow("Delete")
    assert "1 queue, with limits and charts, and 2 finished jobs, of which 2 failed" in step.text()
    assert step.press("Delete namespace", typed_name="us").status == 400
    pauses.pause(colleague, target(None, "eu"))
    again = step.press("Delete namespace", typed_name="eu")
    assert again.status == 409 and "1 hold" in again.text()
    seen = again.press("Delete namespace", typed_name="eu")
    assert seen.text("main > .notice") == "Deleted the namespace eu."
    assert seen.texts("tbody th a") == ["default"]
    assert AuditEntry.objects.latest("id").action == "delete_namespace"


def test_the_default_namespace_and_one_with_work_are_not_offered_for_deletion(boss):
    add_jobs(1, namespace="eu")
    for name, says in ("default", "cannot be deleted"), ("eu", "1 unfinished job"):
        seen = boss.open("delete_namespace", namespace=name)
        assert says in seen.text() and not seen.html.select("main form button")


def test_a_refresh_reads_only_a_few_namespaces_but_shows_a_pause_at_once(boss, monkeypatch):
    Namespace.objects.bulk_create(Namespace(name=f"n{number}") for number in range(4))
    read, verdict_of = [], verdicts.verdict_of
    monkeypatch.setattr(verdicts, "_readings", {})
    monkeypatch.setattr(verdicts, "READ_AT_ONCE", 2)
    monkeypatch.setattr(verdicts, "KEPT_FOR", timedelta(hours=1))
    monkeypatch.setattr(verdicts, "verdict_of", lambda p: read.append(p.namespace) or verdict_of(p))
    assert "seconds old" in boss.open("namespaces").text("#summary") and len(read) == 6

    read.clear()
    for _ in range(3):
        assert len(boss.open("namespaces").texts("td.state")) == 6
    assert len(read) == len(set(read)) == 6

    last = target(None, read[-1])
    pauses.pause(colleague, last)
    assert "paused" in boss.open("namespaces").text(f"#namespace-{last.namespace}")
    pauses.resume(colleague, last)
    assert "paused" not in boss.open("namespaces").text(f"#namespace-{last.namespace}")

    read.clear()
    monkeypatch.setattr(verdicts, "KEPT_FOR", timedelta(0))
    boss.open("namespaces")
    assert len(read) == 6


def test_an_admin_whose_only_namespace_is_missing_can_add_it_and_delete_it(visit):
    confined = visit("admin", ["us"])
    listed = confined.open().follow("Go to the namespaces")
    assert "exists yet" in listed.text() and "default" not in listed.text("body")
    listed = listed.follow("Add a namespace").press("Add namespace", namespace="us")
    step = listed.follow("Edit us").follow("Delete")
    seen = step.press("Delete namespace", typed_name="us")
    assert (seen.status, seen.text("main > .notice")) == (200, "Deleted the namespace us.")


def test_the_list_outlasts_the_namespace_that_it_was_opened_from(boss):
    namespaces.delete_namespace(admin, "eu")
    assert boss.open("namespaces", namespace="eu").texts("tbody th a") == ["default"]


def test_deleting_is_asked_again_if_a_job_has_failed_where_none_was_shown(boss):
    repairs.succeeded(1, namespace="eu"), steps.run_all()
    step = boss.open("delete_namespace", namespace="eu")
    repairs.failed(1, namespace="eu")
    again = step.press("Delete namespace", typed_name="eu")
    assert again.status == 409 and "of which 1 failed" in again.text() and stored()
