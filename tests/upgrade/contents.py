"""What a database holds, read with plain SQL, and how two of them differ."""

import difflib
import reprlib

import psycopg
import pytest
from psycopg.rows import dict_row

# `migrate` may add rows to these, though it may not change those that are there.
MAY_GROW = {"auth_group_permissions", "auth_permission", "django_content_type", "django_migrations"}

TABLES = """
    SELECT t.relname AS name, array_agg(attname::text ORDER BY attnum) AS columns,
        array_agg(attname::text) FILTER (WHERE attnum = ANY (conkey)) AS key
    FROM pg_class t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
        LEFT JOIN pg_constraint ON conrelid = t.oid AND contype = 'p'
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' GROUP BY 1
"""
DEFINITIONS = """
    WITH tables AS (
        SELECT oid, relname, reloptions FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
    )
    SELECT 'function ' || oid::regprocedure AS name,
        concat(pg_get_functiondef(oid), obj_description(oid, 'pg_proc')) AS definition
    FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    UNION ALL SELECT 'table ' || relname, ARRAY(SELECT unnest(reloptions) ORDER BY 1)::text
    FROM tables
    UNION ALL SELECT format('trigger %s.%s', relname, tgname), pg_get_triggerdef(t.oid)
    FROM pg_trigger t JOIN tables ON tgrelid = tables.oid WHERE NOT tgisinternal
    UNION ALL SELECT 'index ' || indexrelid::regclass, pg_get_indexdef(indexrelid) || indisvalid
    FROM pg_index JOIN tables ON indrelid = tables.oid
    UNION ALL SELECT format('constraint %s.%s', relname, conname), pg_get_constraintdef(c.oid)
    FROM pg_constraint c JOIN tables ON conrelid = tables.oid WHERE contype <> 'n'
    UNION ALL SELECT format('column %s.%s', table_name, column_name), concat_ws(
        ' ', data_type, character_maximum_length, collation_name, is_nullable, column_default)
    FROM information_schema.columns WHERE table_schema = 'public'
"""
MISCOUNTS = """
    SELECT namespace, queue, engine, state, sum(counted) AS counted, sum(found) AS found
    FROM (
        SELECT namespace, queue, engine, state, total AS counted, 0 AS found FROM deck_counts()
        UNION ALL SELECT namespace, queue, engine, state, 0, 1 FROM deck_job
        UNION ALL SELECT namespace, queue, engine, state, 0, 1 FROM deck_finished_job
    ) each GROUP BY 1, 2, 3, 4 HAVING sum(counted) <> sum(found)
"""
MISCOUNTED_TASKS = """
    SELECT namespace, queue, state, name, error_type, sum(total) AS excess
    FROM (
        SELECT namespace, counted.*
        FROM (SELECT DISTINCT namespace FROM deck_counts()) each,
            deck_counts_by('task', namespace, NULL, '{scheduled,waiting,running,failed}') counted
        UNION ALL SELECT namespace, queue, state, task, '', -1 FROM deck_job
        UNION ALL SELECT namespace, queue, state, task, coalesce(error_type, ''), -1
        FROM deck_finished_job WHERE state = 'failed'
    ) each GROUP BY 1, 2, 3, 4, 5 HAVING sum(total) <> 0
"""


def query(url, sql):
    with psycopg.connect(url, row_factory=dict_row) as connection:
        return connection.execute(sql).fetchall()


def rows(url):
    """{table: {primary key: {column: its text}}}"""
    found = {}
    for table in query(url, TABLES):
        columns = ", ".join(f'"{name}"::text' for name in table["columns"])
        found[table["name"]] = {
            ", ".join(row[name] for name in table["key"] or table["columns"]): row
            for row in query(url, f'SELECT {columns} FROM "{table["name"]}"')
        }
    return found


def require_rows(url, before, renamed):
    """Compares the tables and columns of `before`. New ones are ignored."""
    __tracebackhide__ = True
    after, lines = rows(url), []
    for table, old_rows in before.items():
        if (new_rows := after.get(renamed.get(table, table))) is None:
            lines.append(f"The table {table} is gone. If it was renamed, say so in releases.py.")
            continue
        for key, old in old_rows.items():
            if (new := new_rows.get(key)) is None:
                lines.append(f"{table} lost row {key}: {reprlib.repr(old)}")
                continue
            for column, value in old.items():
                place = f"{table}.{column}"
                if (name := renamed.get(place, column)) not in new:
                    lines.append(f"{place} is gone. If it was renamed, say so in releases.py.")
                elif new[name] != value:
                    lines.append(f"{place} of row {key} was {value!r:.200}, is {new[name]!r:.200}")
        if table not in MAY_GROW:
            for key in new_rows.keys() - old_rows.keys():
                lines.append(f"{table} gained row {key}: {reprlib.repr(new_rows[key])}")
    _require_none(list(dict.fromkeys(lines)))


def definitions(url):
    return {row["name"]: row["definition"] for row in query(url, DEFINITIONS)}


def require_definitions(url, expected):
    __tracebackhide__ = True
    found, lines = definitions(url), []
    lines += [f"{name} should not be there" for name in found.keys() - expected.keys()]
    lines += [f"{name} is missing" for name in expected.keys() - found.keys()]
    for name in found.keys() & expected.keys():
        texts = expected[name].splitlines(), found[name].splitlines()
        if difference := list(difflib.unified_diff(*texts, n=0, lineterm=""))[2:12]:
            lines.append("\n    ".join([f"{name} differs:", *difference]))
    _require_none(sorted(lines))


def require_exact_counts(url):
    __tracebackhide__ = True
    wrong = query(url, MISCOUNTS)
    if "deck_name_count" in {table["name"] for table in query(url, TABLES)}:  # Not in release 0.1.
        wrong += query(url, MISCOUNTED_TASKS)
    _require_none([f"Miscounted: {row}" for row in wrong])


def _require_none(lines):
    __tracebackhide__ = True
    if lines:
        pytest.fail("\n".join(lines[:50]))
