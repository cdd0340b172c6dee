"""A release and today's code on one database: side by side, going back, and what 0.1 let happen."""

from contextlib import contextmanager

import psutil
import pytest

from tests.support import wait_until
from tests.support.api import Api
from tests.upgrade import contents
from tests.upgrade.contents import query
from tests.upgrade.people import Person

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("upgrade"), pytest.mark.timeout(900)]

ENQUEUE = "import workload; workload.enqueue_late()"
LATE = "SELECT state, attempt FROM deck_job WHERE queue = 'late'"
# A function that is replaced gets a new row version, even if its text is the same.
FUNCTIONS = "SELECT oid, xmin FROM pg_proc WHERE proname LIKE 'deck%' ORDER BY oid"
BUSY = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND state <> 'idle'
"""


@pytest.fixture
def only_first_release(installed):
    if installed.release.version != "0.1":
        pytest.skip("Later releases do not let this happen")


def run_late_jobs(deck, url):
    assert query(url, LATE)
    worker = deck.worker("late")
    wait_until(lambda: not query(url, LATE), timeout=90)
    worker.kill_all()
    ended = query(url, "SELECT DISTINCT state FROM deck_finished_job WHERE queue = 'late'")
    assert ended == [{"state": "succeeded"}]
    contents.require_exact_counts(url)


@contextmanager
def frozen_between_transactions(worker, url):
    """A worker logs only the first of a run of errors, and a claim in flight could get another."""
    process = psutil.Process(worker.pid)

    def is_frozen_and_idle():
        process.suspend()
        wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
        return not query(url, BUSY) or process.resume()

    wait_until(is_frozen_and_idle, timeout=90)
    yield
    process.resume()


def test_after_an_upgrade_the_release_claims_nothing_and_replaces_no_function(copy_url, old, today):
    was, now = old(copy_url), today(copy_url)
    worker = was.worker("late")
    wait_until(lambda: not query(copy_url, LATE), timeout=90)

    with frozen_between_transactions(worker, copy_url):
        now.deck("migrate")
        now.shell(ENQUEUE)
    functions = query(copy_url, FUNCTIONS)

    worker.wait_for_output("Restart it on the version of Deck that last ran migrate")
    assert "newer Deck" in was.deck("migrate", status=1)
    was.deck("manage", "migrate")  # As a host project would, with no check before it.
    assert query(copy_url, FUNCTIONS) == functions
    assert query(copy_url, LATE) == [{"state": "waiting", "attempt": 0}] * 3


def test_a_job_that_the_release_is_running_during_an_upgrade_finishes(copy_url, old, today):
    was, job = old(copy_url), "FROM deck_job WHERE queue = 'busy'"
    was.shell(
        "import workload; workload.FIXED.unlink(missing_ok=True);"
        "workload.hang_until_fixed.using(queue_name='busy').enqueue(1)"
    )
    was.worker("busy")
    wait_until(lambda: query(copy_url, f"SELECT 1 {job} AND state = 'running'"), timeout=90)

    today(copy_url).deck("migrate")
    for _ in range(2):
        [last] = query(copy_url, f"SELECT heartbeat_at::text {job}")
        wait_until(lambda last=last: query(copy_url, f"SELECT heartbeat_at::text {job}") != [last])
    was.shell("import workload; workload.FIXED.touch()")

    ended = "SELECT state FROM deck_finished_job WHERE queue = 'busy'"
    assert wait_until(lambda: query(copy_url, ended)) == [{"state": "succeeded"}]


def test_going_back_and_forward_again_leaves_a_working_database_each_time(
    installed, filled, copy_url, database_url, old, today
):
    was, now = old(copy_url), today(copy_url)
    now.deck("migrate")

    now.deck("manage", "migrate", "queues", installed.release.last_migration)
    was.deck("migrate")
    contents.require_rows(copy_url, contents.rows(filled.url), renamed={})
    contents.require_definitions(copy_url, contents.definitions(filled.url))
    run_late_jobs(was, copy_url)
    was.shell(ENQUEUE)

    now.deck("migrate")
    contents.require_definitions(copy_url, contents.definitions(database_url))
    run_late_jobs(now, copy_url)


def test_a_job_in_a_misspelt_state_becomes_a_failed_job_that_can_be_retried(
    only_first_release, filled, copy_url, today
):
    job_id = filled.job_id("paused_large")
    query(copy_url, f"UPDATE deck_job SET state = 'wiating' WHERE id = {job_id} RETURNING id")
    now = today(copy_url)

    now.deck("migrate")

    contents.require_exact_counts(copy_url)
    state = query(copy_url, f"SELECT state FROM deck_finished_job WHERE id = {job_id}")
    assert state == [{"state": "failed"}]
    server = now.serve()
    with (
        Person(server.url, filled.cookies) as on_call,
        Api(filled.tokens["root"], server.url) as api,
    ):
        assert "wiating" in on_call.read(f"/jobs/{job_id}/")
        on_call.confirm(on_call.preview("retry", job_id))
        api.resume("payments"), api.resume("payments", key="deploy")
    now.worker("payments")
    wait_until(lambda: not query(copy_url, f"SELECT id FROM deck_job WHERE id = {job_id}"), 90)
    result = now.results()["paused_large"]
    assert result["returned"] == filled.results["paused_large"]["value"]
    assert "wiating" in result["errors"][0][1]


def test_a_database_that_the_release_left_without_triggers_is_whole_and_counted_exactly(
    only_first_release, installed, copy_url, database_url, old, today
):
    was, now = old(copy_url), today(copy_url)
    was.shell(
        "from django.core.management import call_command\n"
        "call_command('migrate', 'queues', 'zero'); call_command('migrate')\n"
        f"{ENQUEUE}; workload.echo.using(queue_name='late').enqueue(workload.LARGE)"
    )
    assert not query(copy_url, "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal")
    before = contents.rows(copy_url)
    assert len(before["deck_job"]) == 4 and not before.pop("deck_count_change")

    now.deck("migrate")

    contents.require_rows(copy_url, before, installed.release.renamed)
    contents.require_definitions(copy_url, contents.definitions(database_url))
    contents.require_exact_counts(copy_url)
    run_late_jobs(now, copy_url)
