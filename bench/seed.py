"""Puts a trial's database in a given state. Bulk rows go in by SQL, and are counted as usual."""

import socket
from contextlib import suppress
from urllib.parse import urlsplit

from bench.rig import Trial, free_port, wait_for

JOB_COLUMNS = (
    "namespace, queue, engine, task, payload, priority, enqueued_at, ready_at, state, group_name"
)
JOB_VALUES = """
    'default', {queue}, 'django', '{task}',
    '{{"args":[' || n || '],"kwargs":{{}}}}', 0, now(), {ready_at}, {state}, {group}
"""
TASK = "bench.systems.tasks.sync_job"
SPREAD_OUT = "now() - interval '1 day' + n * interval '5 ms'"


def live_jobs(
    trial: Trial,
    count: int,
    queue: str,
    state: str,
    ready_at: str = SPREAD_OUT,
    task: str = TASK,
    group: str = "NULL",
) -> None:
    values = JOB_VALUES.format(
        queue=queue, task=task, ready_at=ready_at, state=f"'{state}'", group=group
    )
    trial.database.execute(
        f"INSERT INTO deck_job ({JOB_COLUMNS}) SELECT {values} FROM generate_series(1, {count}) n"
    )


def finished_jobs(
    trial: Trial, count: int, queue: str, state: str, task: str = TASK, group: str = "NULL"
) -> None:
    values = JOB_VALUES.format(
        queue=queue, task=task, ready_at=SPREAD_OUT, state=f"'{state}'", group=group
    )
    failure = "NULL, NULL"
    if state == "failed":
        failure = """'builtins.ValueError', jsonb_build_array(jsonb_build_object(
            'attempt', 1, 'worker', 'bench', 'started_at', now(), 'finished_at', now(),
            'type', 'builtins.ValueError', 'message', 'it broke', 'traceback', ''))"""
    trial.database.execute(
        f"INSERT INTO deck_finished_job ({JOB_COLUMNS}, id, attempt, spent, finished_at,"
        f" error_type, errors) SELECT {values}, nextval('deck_job_id_seq'), 1, 1, {SPREAD_OUT},"
        f" {failure} FROM generate_series(1, {count}) n"
    )


def settle(trial: Trial) -> None:
    """So that clearing up after the seeding is not timed."""
    trial.database.execute("VACUUM ANALYZE")
    trial.database.execute("CHECKPOINT")


def far_cap(trial: Trial) -> None:
    trial.database.execute(
        """INSERT INTO "Queues" (namespace, name, max_workers, deactivation_reason)
        VALUES ('default', 'default', 100000, '')"""
    )


def pause(trial: Trial, queue: str | None = None, task: str | None = None) -> None:
    trial.database.execute(
        """INSERT INTO dw_task_queue_pauses (namespace, queue, task, key, reason, paused_at,
            paused_by, settled)
        VALUES ('default', %s, %s, 'default', '', now(), '{"label": "bench"}', true)""",
        [queue, task],
    )


def bystanders(trial: Trial, count: int) -> None:
    """Jobs waiting in a paused queue, and jobs scheduled for next year in the drained one."""
    pause(trial, queue="paused")
    live_jobs(trial, count, "'paused'", "waiting")
    live_jobs(trial, count, "'default'", "scheduled", "now() + interval '1 year'")
    settle(trial)


def no_statistics(trial: Trial) -> None:
    for table in ("deck_job", "deck_finished_job", "deck_count_change"):
        trial.database.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")


def distant(trial: Trial) -> None:
    """Send the trial's processes through a relay that adds 2 ms to each round trip."""
    port, server = free_port(), trial.database.info
    trial.spawn("bench.slow_link", str(port), f"{server.host}/.s.PGSQL.{server.port}")

    def listening() -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    wait_for(listening)
    url = urlsplit(trial.env["DATABASE_URL"])
    netloc = f"{url.username}:{url.password}@127.0.0.1:{port}"
    trial.env["DATABASE_URL"] = url._replace(netloc=netloc).geturl()


def history(trial: Trial, jobs: int, queues: int = 100) -> None:
    """Half of the jobs wait, 40% have succeeded and 10% have failed. One audit entry per 10.

    They are of five tasks, and one in seven is in one of 10,000 groups.
    """
    spread = f"'queue-' || n % {queues}"
    group = "CASE WHEN n % 7 = 1 THEN 'customer:' || n % 10000 END"
    tasks = [TASK, *(f"shop.task_{number}" for number in range(4))]
    each = jobs // len(tasks)
    for task in tasks:
        live_jobs(trial, each // 2, spread, "waiting", task=task, group=group)
        finished_jobs(trial, each * 4 // 10, spread, "succeeded", task, group)
        finished_jobs(trial, each // 10, spread, "failed", task, group)
    trial.database.execute(
        f"""INSERT INTO deck_audit_entry (at, actor, actor_type, actor_id, entrance, action,
            namespace, queue, subject, before, after, reason)
        SELECT {SPREAD_OUT}, 'bench', 'local', 'bench', 'command', 'set_limits', 'default',
            {spread}, '', '{{"max_workers": 1}}', '{{"max_workers": 2}}', ''
        FROM generate_series(1, {jobs // 10}) n"""
    )
    settle(trial)


def steady_queue_history(trial: Trial, jobs: int) -> None:
    """As `history`: half of the jobs wait, and the rest have finished."""
    trial.database.execute(
        f"""WITH added AS (
            INSERT INTO steady_queue_job (created_at, updated_at, queue_name, class_name, arguments,
                priority, scheduled_at, finished_at)
            SELECT now(), now(), 'queue-' || n % 100, 'bench.systems.tasks.sync_job', '{{}}', 0,
                now(), CASE WHEN n > {jobs // 2} THEN now() END
            FROM generate_series(1, {jobs}) n RETURNING *
        )
        INSERT INTO steady_queue_readyexecution (created_at, job_id, queue_name, priority)
        SELECT now(), id, queue_name, 0 FROM added WHERE finished_at IS NULL"""
    )
    settle(trial)
