import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from queues.controls import namespaces, pauses, previews
from queues.db.queries import rows
from queues.models import Repair
from queues.sweep import steps
from tests.support import recurring, repairs
from tests.support.deck import admin, colleague, target

TABLES = """
    SELECT table_name FROM information_schema.columns
    WHERE table_schema = current_schema AND column_name = 'namespace'
"""
KEPT = {
    "deck_audit_entry": "The audit outlives its subjects.",
    "deck_binding": "Someone with no binding would reach every namespace.",
    "deck_job": "A namespace with unfinished jobs is not deleted.",
}


def filled(namespace):
    namespaces.create_namespace(admin, namespace)
    ids = repairs.failed(2, namespace=namespace)
    previews.preview_jobs(admin, Repair.Action.RETRY, namespace, ids)
    pauses.pause(colleague, target("default", namespace))
    recurring.start_worker("w", recurring.declared(), namespace=namespace)


def sizes(tables, namespace):
    count = 'SELECT count(*) FROM "{}" WHERE namespace = %s'
    return {table: rows(count.format(table), [namespace])[0][0] for table in tables}


def test_no_table_with_a_namespace_is_forgotten_and_no_other_namespace_is_touched(daily):
    for name in ("eu", "us"):
        filled(name), daily(600, namespace=name)
    steps.run_all()
    tables = {table for (table,) in rows(TABLES)} - KEPT.keys()
    others = sizes(tables, "us")

    with CaptureQueriesContext(connection) as queries:
        namespaces.delete_namespace(admin, "eu")
    cleared = re.findall(r'DELETE FROM "?(\w+)', " ".join(query["sql"] for query in queries))
    # This fails for a new table too, though nothing here puts a row in it.
    assert tables - set(cleared) == set()
    assert (sizes(tables, "eu"), sizes(tables, "us")) == (dict.fromkeys(tables, 0), others)
