"""Notes where claims can start in the queues whose heads are slow to read. See `floors.sql`."""

from datetime import timedelta

from queues.db.queries import rows

# It takes so many jobs, waiting or lately finished, to make a head slow.
MANY = 2000
SLOW = timedelta(milliseconds=1)
MARGIN = timedelta(seconds=1)  # A job is given its time just before it is written.

BUSY = """
    SELECT namespace, queue, engine FROM deck_counts()
    WHERE state = 'waiting' AND (total >= %(many)s OR (namespace, queue) IN (
        SELECT namespace, queue FROM deck_minute WHERE minute > now() - interval '3 minutes'
        GROUP BY 1, 2 HAVING sum(succeeded + failed + retried) >= %(many)s
    ))
"""
# A job that is not committed yet became due after its transaction began. When another role's did
# is not shown, so that is given a minute.
BEFORE_UNCOMMITTED = """
    SELECT least(now(), min(coalesce(xact_start, now() - interval '1 minute'))) - %s
    FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND relation = 'deck_job'::regclass AND mode = 'RowExclusiveLock'
"""


def find() -> bool:
    rows(
        "DELETE FROM deck_floor WHERE expires_at NOT BETWEEN now() AND now() + interval '1 minute'"
    )
    if busy := rows(BUSY, {"many": MANY}):
        [(latest,)] = rows(BEFORE_UNCOMMITTED, [MARGIN])
        for queue in busy:
            rows("SELECT deck_find_floor(%s, %s, %s, %s, %s)", [*queue, latest, SLOW])
    return False
