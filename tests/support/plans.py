"""Counts the live jobs that statements read, under statistics that only the test changes."""

import pytest

from queues.db.queries import rows

# Dead rows are left out: any open snapshot on the server decides how often those are read again.
ROWS_READ = """
    SELECT idx_tup_fetch + seq_tup_read FROM pg_stat_user_tables WHERE relname = 'deck_job'
"""


@pytest.fixture
def no_statistics():
    """The job table as it is when new. Autovacuum leaves it alone until the test ends."""
    rows("ALTER TABLE deck_job SET (autovacuum_enabled = false)")
    rows("TRUNCATE deck_job")
    rows("DELETE FROM pg_statistic WHERE starelid = 'deck_job'::regclass")
    yield
    rows("ALTER TABLE deck_job RESET (autovacuum_enabled)")


def forget_plans():
    rows("DISCARD PLANS")


def rows_read():
    rows("SELECT pg_stat_force_next_flush()")
    return rows(ROWS_READ)[0][0]
