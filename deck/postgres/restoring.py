"""What a restore deletes and what it loads. It never drops or alters an extension or a schema."""

import re
from typing import Any, NamedTuple

import psycopg

# A line of `pg_restore --list`: three numbers, then kind, schema ("-" for none), name and owner.
_ENTRY = re.compile(r"^\d+; \d+ \d+ (.*)$", re.MULTILINE)
_EXTENSION = re.compile(r"(?:EXTENSION -|COMMENT - EXTENSION) \"?([^\s\"]+)")
_ROWS = re.compile(r"(TABLE) DATA (.*)|(SEQUENCE) SET (.*)")

_INSTALLABLE = """
    SELECT name FROM pg_available_extensions JOIN pg_available_extension_versions v USING (name)
    WHERE installed_version IS NULL AND v.version = default_version AND (
        current_setting('is_superuser')::boolean
        OR (trusted OR NOT superuser) AND has_database_privilege(current_database(), 'CREATE')
    )
"""
# All that is in these schemas, but for extensions, their members, and parts of other objects.
_OBJECTS = """
    SELECT type, identity
    FROM pg_depend d JOIN pg_namespace n ON n.oid = refobjid, pg_identify_object(classid, objid, 0)
    WHERE refclassid = 'pg_namespace'::regclass AND nspname = ANY (%s) AND deptype = 'n'
        AND type <> 'extension' AND NOT EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid, objsubid) = (d.classid, d.objid, 0) AND deptype IN ('e', 'i')
        )
    ORDER BY type <> 'table'
"""


class Plan(NamedTuple):
    tables: int  # How many it deletes.
    clearing: str  # SQL. The backup's own DROPs would leave a newer Deck's tables behind.
    entries: str  # For `pg_restore --use-list`.
    missing_extensions: list[str]


def plan(database: psycopg.Connection[Any], contents: str) -> Plan:
    """`contents` is what `pg_restore --list` printed."""

    def names(query: str) -> set[str]:
        return {name for (name,) in database.execute(query)}

    lines = {entry[0]: entry[1] for entry in _ENTRY.finditer(contents)}
    entries = set(lines.values())
    schemas = {
        schema
        for schema in names("SELECT nspname FROM pg_namespace")
        if schema == "public" or any(_makes_schema(entry, schema) for entry in entries)
    }
    extensions = {found[1] for entry in entries if (found := _EXTENSION.match(entry))}
    left_alone = extensions - names(_INSTALLABLE)

    def is_loaded(entry: str) -> bool:
        if extension := _EXTENSION.match(entry):
            return extension[1] not in left_alone
        if left_alone and (rows := _ROWS.fullmatch(entry)):
            # Rows for a table or sequence that the backup does not create are an extension's.
            return " ".join(filter(None, rows.groups())) in entries
        return not any(_makes_schema(entry, schema) for schema in schemas)

    objects = database.execute(_OBJECTS, [list(schemas)]).fetchall()
    tables = sum(kind == "table" for kind, _ in objects)
    drops = [f"DROP {kind} IF EXISTS {name} CASCADE;\n" for kind, name in objects]
    return Plan(
        tables,
        "".join(drops) if tables else "",
        "".join(f"{line}\n" for line, entry in lines.items() if is_loaded(entry)),
        sorted(left_alone - names("SELECT extname FROM pg_extension")),
    )


def _makes_schema(entry: str, name: str) -> bool:
    return entry.startswith(
        (f"SCHEMA - {name} ", f"COMMENT - SCHEMA {name} ", f'COMMENT - SCHEMA "{name}" ')
    )
