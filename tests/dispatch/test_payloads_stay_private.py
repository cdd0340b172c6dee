"""PostgreSQL logs the text of any statement that fails, and shows it in `pg_stat_activity`."""

import json

import psycopg
import pytest
from django.db import connection

from queues.dispatch import enqueue
from queues.models import FinishedJob, Job, LargePayload
from queues.tasks import enqueue_many
from tests.support.deck import add_jobs, fail, succeed, take
from tests.support.races import blocked
from tests.support.repairs import carry_out, failed
from tests.tasks.test_unique import reindex

SECRET = "card-4111"
CALL = json.dumps({"args": [SECRET], "kwargs": {}})


@pytest.fixture
def statements():
    """The text, as the server got it, of each statement that wrote a job or a repair."""
    seen = []
    connection.ensure_connection()
    connection.connection.add_notice_handler(lambda notice: seen.append(notice.message_primary))
    with connection.cursor() as cursor:
        cursor.execute("""
            CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN RAISE NOTICE '%', current_query(); RETURN NULL; END $$
        """)
        for table in ("deck_job", "deck_finished_job", "deck_repair"):
            cursor.execute(
                f"CREATE TRIGGER tell AFTER INSERT OR UPDATE ON {table} EXECUTE FUNCTION tell()"
            )
    yield seen
    connection.cursor().execute("DROP FUNCTION tell CASCADE")


def edit_in_batches():
    failed(25)
    carry_out("edit", arguments=json.dumps({"card": SECRET}))


WRITES = {
    "enqueue": lambda: add_jobs(payload=CALL),
    "enqueue a batch": lambda: add_jobs(2, payload=CALL),
    "enqueue batches": lambda: add_jobs(enqueue.BATCH_JOBS + 1, payload=CALL),
    "enqueue a unique job": lambda: add_jobs(payload=CALL, unique_key="0" * 32),
    "enqueue unique jobs": lambda: enqueue_many([(reindex, [n, SECRET], {}) for n in range(2)]),
    "succeed": lambda: add_jobs() and succeed(*take(), result=json.dumps(SECRET)),
    "fail": lambda: add_jobs() and fail(*take(), message=SECRET),
    "edit": lambda: carry_out("edit", failed(), arguments=CALL),
    "edit in batches": edit_in_batches,
}


@pytest.mark.parametrize("write", WRITES)
def test_no_statement_has_a_payload_result_or_error_in_its_text(write, statements, small_batches):
    WRITES[write]()

    assert SECRET in str([*Job.objects.values(), *FinishedJob.objects.values()])
    assert statements
    assert [text for text in statements if SECRET in text] == []


def test_a_repeated_activity_id_is_no_error_for_postgresql_to_log(api):
    operator = api()
    operator.start(activity_id="once")
    failures = []

    def watch(execute, *arguments):
        try:
            return execute(*arguments)
        except Exception as error:
            failures.append(error)
            raise

    with connection.execute_wrapper(watch):
        operator.start(activity_id="once", input=SECRET * 1000, status=409)

    assert failures == []
    assert LargePayload.objects.count() == 0


@pytest.mark.parametrize("isolation", ["repeatable read", "serializable"])
def test_a_report_that_waited_for_its_job_lands_at_any_default_isolation(isolation, database_url):
    add_jobs()
    [lease] = take()

    def report():
        connection.cursor().execute(f"SET default_transaction_isolation = '{isolation}'")
        return succeed(lease)

    with psycopg.connect(database_url) as heartbeat:
        heartbeat.execute("UPDATE deck_job SET touched = true")
        reporting = blocked(report)

    assert reporting.result(30) == {lease.id: "succeeded"}
