"""Hands gated workers their parts of a queue's limits. `queues/db/sql/shares.sql` divides them."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NotRequired, TypedDict

from queues import conf
from queues.db.queries import rows, to_json
from queues.db.targets import Target
from queues.db.transactions import commit_at_once
from queues.db.version import VERSION

SHARE_OUT = """
    SELECT deck_share_out(
        %(namespace)s, %(queue)s, %(name)s, %(sequence)s, %(timeout)s, %(version)s, %(at)s
    )
"""
THROTTLED = """
    SELECT (details -> 'sequence')::bigint = %(sequence)s,
        ARRAY(SELECT queue FROM deck_throttled_queues(namespace, name))
    FROM deck_worker WHERE namespace = %(namespace)s AND name = %(name)s AND gone_at IS NULL
"""
WITH_NEWS = """
    SELECT namespace, name FROM json_to_recordset(%s) worker (namespace text, name text)
    WHERE EXISTS (SELECT FROM deck_throttled_queues(namespace, name) WHERE news)
"""
COUNT_RUNNING = """
    INSERT INTO deck_share (namespace, queue, worker, taken, seen_at, lapse_seconds, lapses_at)
    SELECT w.namespace, l.name, w.name, (details -> 'queues' -> l.name ->> 'running')::bigint,
        last_seen_at, lapse, last_seen_at + lapse * interval '1 second'
    FROM deck_worker w JOIN "Queues" l USING (namespace),
        coalesce(l.zombie_timeout_seconds, %(timeout)s) lapse
    WHERE namespace = %(namespace)s AND l.name = %(queue)s AND gone_at IS NULL
        AND deck_throttles(l, details) AND details -> 'enforces' ? 'max_workers'
        AND last_seen_at + lapse * interval '1 second' > clock_timestamp()
    ON CONFLICT DO NOTHING
"""
GIVE_UP = """
    DELETE FROM deck_share WHERE namespace = %(namespace)s AND worker = %(name)s
"""


class Asked(TypedDict):
    """What a gate's report says of one queue's limits."""

    version: NotRequired[int | None]  # Of the limits that it keeps to.
    share: NotRequired[int]
    share_wanted: NotRequired[int]
    starts_wanted: NotRequired[int]
    last_start_us: NotRequired[int | None]


def share_out(
    namespace: str, name: str, sequence: int, at: datetime | None = None
) -> dict[str, Any] | None:
    """Answer a stored report, for each queue that has a limit which the worker enforces.

    None if a later report has overtaken it. Each queue has its own transaction and lock.
    """
    params = {"namespace": namespace, "name": name, "sequence": sequence, "at": at}
    params |= {"timeout": conf.zombie_timeout(), "version": VERSION}
    # One snapshot for both: a later report may list other queues, and no answer means no limit.
    [(latest, queues)] = rows(THROTTLED, params) or [(False, [])]
    if not latest:
        return None
    answers = {}
    for queue in queues:
        [[(answer,)]] = commit_at_once(SHARE_OUT, {**params, "queue": queue})
        if answer is None:
            return None
        if answer:
            answers[queue] = answer
    return answers


def with_news(workers: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
    """Which of these (namespace, name) would be given another limit or share if they reported."""
    listed = [{"namespace": namespace, "name": name} for namespace, name in workers]
    return set(rows(WITH_NEWS, [to_json(listed)])) if listed else set()


def should_report(namespace: str, name: str, holds_changed: bool) -> bool:
    """Under a limit, new holds too must come by a report: a resume may have set that limit."""
    found = rows("SELECT news FROM deck_throttled_queues(%s, %s)", [namespace, name])
    return any(news or holds_changed for (news,) in found)


def count_running(target: Target) -> None:
    """Count against a new cap what gates last said they were running. Under the target's lock."""
    rows(COUNT_RUNNING, {**vars(target), "timeout": conf.zombie_timeout()})


def give_up(namespace: str, name: str) -> None:
    """For a worker that has itself said goodbye. A forgotten one may be alive, so it lapses."""
    commit_at_once(GIVE_UP, {"namespace": namespace, "name": name})
