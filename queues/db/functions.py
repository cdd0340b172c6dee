"""Installs and removes the functions and triggers in `sql/`. They store no data."""

import hashlib
import re
from functools import cache
from pathlib import Path

from queues.db.queries import Row, rows
from queues.db.version import VERSION

FOLDER = Path(__file__).parent / "sql"
# Later files call earlier ones.
FILES = (
    "version",
    "holds",
    "limits",
    "deadlines",
    "counts",
    "lanes",
    "running",
    "payloads",
    "alone",
    "narrow",
    "floors",
    "aside",
    "groups",
    "waits",
    "ready",
    "enqueue",
    "unique",
    "claim",
    "shares",
    "breaker",
    "finish",
    "audit",
)
# As a comment, it tells a function that has left the source from a project's own `deck_shuffle`.
MARK = "Installed by Deck."

# The functions live beside the tables, whose schema need not come first in the search path.
OUR_SCHEMA = "(SELECT relnamespace FROM pg_class WHERE oid = to_regclass('deck_job'))"
OURS = f"""
    SELECT oid, proname::text AS name FROM pg_proc
    WHERE pronamespace = {OUR_SCHEMA}
        AND (proname = ANY (%(names)s) OR obj_description(oid, 'pg_proc') = '{MARK}')
"""
FUNCTIONS = f"""
    SELECT name, oid::regprocedure::text, EXISTS (
        SELECT FROM pg_depend
        WHERE refclassid = 'pg_proc'::regclass AND refobjid = ours.oid AND deptype = 'n'
    )
    FROM ({OURS}) ours
"""
TRIGGERS = f"""
    SELECT tgname::text, tgrelid::regclass::text
    FROM pg_trigger JOIN ({OURS}) ours ON ours.oid = tgfoid ORDER BY 2, 1
"""


@cache
def source() -> str:
    return "\n".join((FOLDER / f"{name}.sql").read_text("utf-8") for name in FILES)


def checksum() -> str:
    return hashlib.sha256(source().encode()).hexdigest()[:16]


def installed() -> tuple[int, str] | None:
    """The version and checksum of the database's functions. None in the middle of an upgrade."""
    if rows("SELECT to_regclass('deck_schema')")[0][0] is None:
        return None
    [(version, digest)] = rows("SELECT version, checksum FROM deck_schema")
    return version, digest


def are_current() -> bool:
    """It locks no table."""
    return (
        installed() == (VERSION, checksum())
        and {name for name, _, _ in _read(FUNCTIONS)} == set(_names())
        and _triggers() <= set(_read(TRIGGERS))
    )


def withdraw() -> None:
    """Wait for claims and controls in flight, and refuse later ones until `install`."""
    rows("DROP VIEW IF EXISTS deck_schema")


def remove() -> None:
    """Never with CASCADE: a project's own view or trigger may call one, which then stays."""
    withdraw()
    for trigger, table in _read(TRIGGERS):
        if trigger.startswith("deck_"):
            rows(f'DROP TRIGGER "{trigger}" ON {table}')
    for name, signature, in_use in _read(FUNCTIONS):
        if not (in_use and name in _names()):
            rows(f"DROP FUNCTION {signature}")


def install() -> None:
    """In the caller's transaction, once the tables are current."""
    remove()
    [(usual_path,)] = rows("SHOW search_path")
    rows(
        f"SELECT set_config('search_path', {OUR_SCHEMA}::regnamespace || ',' || %s, true)",
        [usual_path],
    )
    rows(source())
    rows(";".join(f"COMMENT ON FUNCTION {found[1]} IS '{MARK}'" for found in _read(FUNCTIONS)))
    rows(
        f"CREATE VIEW deck_schema AS SELECT {VERSION} AS version, '{checksum()}'::text AS checksum;"
        "GRANT SELECT ON deck_schema TO PUBLIC"  # As anyone may call a function.
    )
    rows("SELECT set_config('search_path', %s, true)", [usual_path])


def _names() -> list[str]:
    return re.findall(r"CREATE OR REPLACE FUNCTION (\w+)", source())


def _triggers() -> set[tuple[str, ...]]:
    return set(re.findall(r"CREATE TRIGGER (\w+) [A-Z ]+ ON (\w+)", source()))


def _read(sql: str) -> list[Row]:
    return rows(sql, {"names": _names()})
