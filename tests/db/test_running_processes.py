"""A process serves one version of the schema, and stops when the database has another."""

import pytest

from queues.controls.pauses import pause
from queues.db import functions
from queues.db.queries import rows
from queues.db.version import VERSION
from queues.errors import SchemaOutdated
from queues.models import FinishedJob, Job, Pause
from tests.support import tasks, wait_until
from tests.support.deck import add_jobs, operator, take, target
from tests.support.races import blocked, uncommitted, uncommitted_claim

pytestmark = [pytest.mark.lengthy, pytest.mark.usefixtures("own_database")]


def upgrade():
    functions.withdraw()
    rows(f"CREATE VIEW deck_schema AS SELECT {VERSION + 1} AS version")


@pytest.fixture(params=[upgrade, functions.withdraw, functions.remove])
def move_on(request):
    """A whole upgrade, one that is half done, and a step back."""
    return request.param


def test_claims_and_controls_are_refused(move_on):
    add_jobs()
    move_on()
    for attempt in (take, lambda: pause(operator, target())):
        with pytest.raises(SchemaOutdated, match="restart this process"):
            attempt()
    assert not Pause.objects.exists()
    assert list(Job.objects.values_list("state", flat=True)) == ["waiting"]


def test_pages_the_api_and_the_readiness_probe_say_so(api, me, move_on):
    caller = api("viewer")
    move_on()
    for path in ("/api/task-queues", "/api/ready"):
        answer = caller.get(path)
        assert (answer.status_code, answer.json()["reason"]) == (503, "schema_changed")
    page = me.client.get("/")
    assert (page.status_code, b"restart this process" in page.content) == (503, True)


def test_a_migration_waits_for_a_claim_in_flight():
    add_jobs()
    with uncommitted_claim() as status:
        migration = blocked(upgrade)
    assert (status, migration.result(30)) == ("leased", None)


def test_a_claim_waits_for_a_migration_in_flight_and_is_then_refused():
    add_jobs()
    with uncommitted(upgrade):
        claim = blocked(take)
    with pytest.raises(SchemaOutdated):
        claim.result(30)


def test_an_idle_worker_exits_and_says_why(worker, own_database, move_on):
    child = worker(env={"DATABASE_URL": own_database})
    move_on()
    output = child.finish(status=1)
    assert "schema_changed" in output
    assert "Traceback" not in output


def test_a_busy_worker_finishes_its_job_and_takes_no_other(worker, own_database, tmp_path):
    release = tmp_path / "release"
    tasks.block.enqueue(str(tmp_path / "log"), str(release))
    child = worker(env={"DATABASE_URL": own_database})
    wait_until(Job.objects.filter(state="running").exists)
    upgrade()
    tasks.echo.enqueue()
    child.wait_for_output("schema_changed")
    release.touch()
    child.finish(status=1)
    assert (FinishedJob.objects.get().state, Job.objects.get().state) == ("succeeded", "waiting")
