"""The sweep's work on live jobs. Each step is one bounded batch, and says if more is left."""

from datetime import datetime, timedelta

from queues import conf
from queues.db.queries import EPOCH, USE_INDEXES, rows
from queues.dispatch import finish, workers

BATCH = 1000

OVERDUE = """
    SELECT id, attempt FROM deck_job
    WHERE overdue_at <= statement_timestamp() AND state <> 'running'
    ORDER BY overdue_at LIMIT %s FOR UPDATE SKIP LOCKED
"""
PROMOTE = """
    SELECT promoted, promoted > 0 AND deck_wake(namespace, queue)
    FROM (
        SELECT DISTINCT namespace, queue FROM deck_counts() WHERE state = 'scheduled' AND total > 0
    ) queues, deck_promote(namespace, queue, statement_timestamp()) promoted
"""
# HTTP workers need a web process as well as the database, so a gap in the step "serving" is an
# outage for their jobs, as one in the step "zombies" is for all.
# Workers renew at least every third of a lease, so only a gap longer than another third, or a
# restart, can have cost a healthy worker its lease. Those leases get one whole timeout more.
EXTEND_LEASES = """
    UPDATE deck_job
    SET lease_expires_at = greatest(lease_expires_at, %(at)s + lease_seconds * interval '1 second')
    WHERE id = ANY (ARRAY(
        SELECT id FROM deck_job
        WHERE state = 'running' AND (%(step)s = 'zombies' OR engine = 'http') AND (
            pg_postmaster_start_time() > %(last)s
            OR %(at)s - %(last)s > lease_seconds * interval '1 second' / 3
        )
        FOR UPDATE SKIP LOCKED
    ))
"""
NOTE_GAP = """
    UPDATE deck_sweep SET gap_began_at = %(last)s, gap_ended_at = %(at)s WHERE step = %(step)s
"""
# A claim or heartbeat that the outage caught half way is missed by EXTEND_LEASES, and then commits
# a lease that has already lapsed. So the gap is remembered, and covers that one too.
# An HTTP lease that lapsed after `deck serve` stopped waits up to a day for its return. One that
# was renewed well after it stopped has some other web server, of which nothing is known.
LAPSED = """
    {ends} <= %(at)s AND NOT EXISTS (
        SELECT FROM deck_sweep
        WHERE (step = 'zombies' OR step = 'serving' AND {over_http})
            AND gap_ended_at - gap_began_at > {seconds} * interval '1 second' / 3
            AND %(at)s - gap_ended_at < {seconds} * interval '1 second'
    ) AND NOT EXISTS (
        SELECT FROM deck_sweep
        WHERE step = 'serving' AND {over_http}
            AND ran_at < {ends} AND {renewed} < ran_at + interval '30 seconds'
            AND %(at)s < {ends} + interval '1 day'
    )
"""
LEASE_LAPSED = LAPSED.format(
    ends="lease_expires_at",
    seconds="lease_seconds",
    renewed="heartbeat_at",
    over_http="engine = 'http'",
)
ZOMBIES = f"""
    SELECT id, attempt, lease_seconds, {workers.UNBEGUN} FROM deck_job
    WHERE state = 'running' AND {LEASE_LAPSED}
    LIMIT %(batch)s FOR UPDATE SKIP LOCKED
"""
# A gate's share lapses as an HTTP worker's lease does: what it started may outlast an outage.
SHARE_LAPSED = LAPSED.format(
    ends="lapses_at", seconds="lapse_seconds", renewed="seen_at", over_http="true"
)
LAPSE_SHARES = f"""
    DELETE FROM deck_share WHERE id = ANY (ARRAY(
        SELECT id FROM deck_share
        WHERE {SHARE_LAPSED} AND (
            seen_at > pg_postmaster_start_time()
            OR %(at)s - pg_postmaster_start_time() > lapse_seconds * interval '1 second'
        )
        FOR UPDATE SKIP LOCKED
    ))
"""
# Silence counts only from the end of the last outage, in which the worker could not be heard.
SILENT_IN_SHUTDOWN = """
    SELECT id, attempt, %(timeout)s, false FROM deck_job
    WHERE id = ANY (ARRAY(
        SELECT unnest(array_agg(j.id))
        FROM deck_job j JOIN deck_worker w ON w.namespace = j.namespace AND w.name = j.worker
        WHERE j.state = 'running' AND w.shutdown_at IS NOT NULL
        GROUP BY w.id
        HAVING %(since)s >= greatest(
            w.last_seen_at, max(j.heartbeat_at), pg_postmaster_start_time(),
            (SELECT gap_ended_at FROM deck_sweep WHERE step = 'zombies')
        )
    )) AND request_id IS NOT NULL AND heartbeat_at <= %(since)s
    LIMIT %(batch)s FOR UPDATE SKIP LOCKED
"""


def fail_overdue() -> bool:
    """A running job that is overdue is asked to stop instead, and keeps its slot."""
    rows(USE_INDEXES)
    found = rows(OVERDUE, [BATCH])
    if found:
        finish.finish_locked(
            {"id": job_id, "attempt": attempt, "unleased": True} for job_id, attempt in found
        )
    return len(found) == BATCH


def promote_due() -> bool:
    return any(promoted >= BATCH for promoted, _ in rows(PROMOTE))


def note_serving(last: datetime, at: datetime) -> bool:
    if last != EPOCH:  # Before its first run, nothing is known of an outage.
        _allow_for_outage("serving", last, at)
    return False


def _allow_for_outage(step: str, last: datetime, at: datetime) -> None:
    rows(USE_INDEXES)
    params = {"step": step, "last": last, "at": at}
    rows(EXTEND_LEASES, params)
    if last != EPOCH and (at - last).total_seconds() > conf.SHORTEST_ZOMBIE_TIMEOUT / 3:
        rows(NOTE_GAP, params)


def recover_zombies(last_sweep: datetime, at: datetime) -> bool:
    _allow_for_outage("zombies", last_sweep, at)
    params = {"at": at, "batch": BATCH}
    rows(LAPSE_SHARES, params)
    timeout = conf.SHUTDOWN_TIMEOUT
    more_in_shutdown = _recover(
        rows(
            SILENT_IN_SHUTDOWN,
            params | {"timeout": timeout, "since": at - timedelta(seconds=timeout)},
        ),
        "The worker announced that it was shutting down, and then was silent for {} seconds.",
    )
    more = _recover(rows(ZOMBIES, params), "The worker was silent for {} seconds.")
    return more or more_in_shutdown


def _recover(found: list[tuple[int, int, int, bool]], message: str) -> bool:
    reports: list[finish.Report] = []
    for job_id, attempt, seconds, unbegun in found:
        report: finish.Report = {"id": job_id, "attempt": attempt}
        if unbegun:
            report["unbegun"] = True
        else:
            report["error"] = finish.error("zombie", message.format(seconds))
        reports.append(report)
    if reports:
        finish.finish_locked(reports)
    return len(found) == BATCH
