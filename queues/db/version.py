"""The version of the schema that this code serves, and the refusal of any other."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import DatabaseError
from psycopg import errors

from queues.errors import SchemaOutdated

# The number of the newest migration. A change to a function needs a migration too, even an empty
# one, so this orders the functions as well as the tables.
VERSION = max(int(path.name[:4]) for path in Path(__file__).parents[1].glob("migrations/[0-9]*"))

# Until its transaction ends, no migration of Deck's can begin.
REQUIRE = f"SELECT deck_require_schema({VERSION})"
OTHER_VERSION = "55D01"  # The SQLSTATE that it raises.
_MISSING = (errors.UndefinedFunction, errors.UndefinedTable)


@contextmanager
def refusing_others() -> Iterator[None]:
    """Turns the database's errors for another version into `SchemaOutdated`."""
    try:
        yield
    except DatabaseError as error:
        cause = error.__cause__
        if getattr(cause, "sqlstate", None) == OTHER_VERSION or (
            isinstance(cause, _MISSING) and "deck_" in (cause.diag.message_primary or "")
        ):
            raise SchemaOutdated(
                "The database's schema is not the one that this process serves. If Deck was "
                "upgraded, run `migrate` to its end, then restart this process on the new version."
            ) from error
        raise
