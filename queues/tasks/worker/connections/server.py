"""How many connections a server can spare for jobs."""

import sys
from typing import Any

import psycopg

# For controls, workers' own connections and the project's pages. At most a quarter of a limit.
KEPT_FREE = 15
# A process takes only this part of what it could, so that busy processes tend to equal numbers.
SHARE = 0.8

# The server's, the database's and the role's limit, each with its use. Any role may read these.
USE = """
    SELECT pg_backend_pid(),
        current_setting('max_connections')::int
            - current_setting('superuser_reserved_connections')::int
            - coalesce(current_setting('reserved_connections', true)::int, 0),
        count(*),
        (SELECT datconnlimit FROM pg_database WHERE datname = current_database()),
        count(*) FILTER (WHERE datid = (SELECT datid FROM pg_stat_get_activity(pg_backend_pid()))),
        (SELECT rolconnlimit FROM pg_roles WHERE rolname = session_user),
        count(*) FILTER (WHERE pg_get_userbyid(usesysid) = session_user)
    FROM pg_stat_get_activity(NULL) WHERE datid IS NOT NULL AND usesysid IS NOT NULL
"""
# PostgreSQL's and PgBouncer's words. libpq gives no error code for a failure to connect.
FULL = (
    "too many clients",
    "too many connections",
    "remaining connection slots",
    "no more connections allowed",
)


def most_for_jobs(connection: psycopg.Connection[Any], opened: int) -> int:
    """For a process whose jobs have `opened` of those in use. Raises if the connection is dead."""
    try:
        [(pid, *figures)] = connection.execute(USE).fetchall()
    except psycopg.Error:
        if connection.closed:
            raise
        return sys.maxsize  # It only speaks PostgreSQL's protocol, or hides its statistics.
    if pid != connection.info.backend_pid:
        return sys.maxsize  # A pooler, whose clients are not the server's.
    spare: int = min(
        limit - min(KEPT_FREE, limit // 4) - used
        for limit, used in zip(figures[::2], figures[1::2], strict=True)
        if limit >= 0
    )
    return max(1, int(SHARE * (spare + opened)))


def is_full(error: Exception) -> bool:
    return any(words in str(error) for words in FULL)
