"""A steady load beside one open snapshot, which keeps vacuum from removing any dead row."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psycopg

from bench.results import Row, against_best
from bench.rig import Rig, Trial, wait_for
from bench.systems import pacing, record

RATE = 1000


class Outcome(NamedTuple):
    first_wait: float
    last_wait: float
    last_rate: float


@contextmanager
def _backup(trial: Trial) -> Iterator[None]:
    """What pg_dump keeps until it ends: one snapshot, and the weakest lock on every table."""
    with psycopg.connect(trial.env["DATABASE_URL"]) as backup:
        backup.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        [(tables,)] = backup.execute(
            "SELECT string_agg(quote_ident(tablename), ', ') FROM pg_tables"
            " WHERE schemaname = 'public'"
        )
        backup.execute(f"LOCK {tables} IN ACCESS SHARE MODE")
        yield
        sql = "SELECT backend_xmin FROM pg_stat_activity WHERE pid = %s"
        if trial.one(sql, backup.info.backend_pid)[0] is None:
            raise AssertionError("The snapshot did not stay open.")


def _outcome(rig: Rig, system: str) -> Outcome:
    seconds = rig.size(600)
    count, minute = seconds * RATE, seconds / 10
    with rig.trial(system) as trial:
        trial.start_workers(concurrency=1000)
        with _backup(trial):
            began = trial.call("enqueue_steadily", seconds=seconds, per_second=RATE)
            # A system that is far behind might otherwise never finish.
            give_up = time.time() + minute
            wait_for(lambda: record.count(trial.records) >= count or time.time() > give_up)
        starts = trial.starts(count)
    # From when the job was due to be enqueued, so that a slow enqueue hides no wait.
    waits = [1000 * (starts[n] - pacing.due(began, n, RATE)) for n in range(count)]
    in_last_minute = sum((at - began) // minute == 9 for at in starts.values())
    return Outcome(
        first_wait=statistics.median(waits[: count // 10]),
        last_wait=statistics.median(waits[-count // 10 :]),
        last_rate=in_last_minute / minute,
    )


def open_snapshot(rig: Rig) -> Iterator[Row]:
    work = f"Tenth minute at {RATE:,} jobs/s beside an open snapshot"
    deck = _outcome(rig, "deck")
    yield Row(f"{work}: started", "jobs/s", deck.last_rate, "enqueued", RATE, 0.98)
    yield Row(f"{work}: wait", "ms", deck.last_wait, "first minute", deck.first_wait, 1 / 3)
    for peer in rig.peers("pgqueuer"):
        other = _outcome(rig, peer)
        yield Row(f"{work}: started", "jobs/s", deck.last_rate, peer, other.last_rate)
        waits = {"deck": deck.last_wait, peer: other.last_wait}
        yield against_best(f"{work}: wait", "ms", waits, [peer])
        yield Row("The first minute's wait", "ms", deck.first_wait, peer, other.first_wait)
