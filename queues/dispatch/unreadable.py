"""A stored value that Python cannot read fails its own job, and not the others in a claim."""

from typing import Any

import psycopg
from django.db import connection

from queues.dispatch import finish
from queues.errors import DeckError


def fail_each(leases: str, params: dict[str, Any]) -> bool:
    """Whether that query, which gives a job's id and attempt first, had any such rows."""
    reports: list[finish.Report] = []
    with connection.wrap_database_errors, psycopg.ClientCursor(connection.connection) as cursor:
        found = cursor.execute(leases, params).pgresult
        assert found
        for row in range(found.ntuples):
            try:
                cursor.scroll(row, "absolute")
                cursor.fetchone()
            except psycopg.DataError as cause:
                job, attempt = (int(found.get_value(row, column) or 0) for column in (0, 1))
                error = finish.error(
                    f"{DeckError.__module__}.{DeckError.__name__}",
                    f"The job cannot be read: {cause}",
                )
                reports.append({"id": job, "attempt": attempt, "error": error, "final": True})
    finish.finish(reports)
    return bool(reports)
