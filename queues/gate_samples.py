"""The sweep's sample of gated queues. It is here because it reads them as the pages do."""

from queues.db.queries import now, rows, to_json
from queues.db.transactions import short_transaction
from queues.errors import NamespaceNotFound
from queues.reminders import READER
from queues.reports.holds import Holds
from queues.reports.queues import overview_under
from queues.sweep.counts import ONE_WRITER
from queues.sweep.steps import Step

GATED_QUEUES = """
    SELECT namespace, array_agg(name::text) FROM "Queues" WHERE gated_engines <> '[]' GROUP BY 1
"""
# The join leaves out a namespace that has just been deleted.
SAMPLE = """
    INSERT INTO deck_minute AS old (
        namespace, queue, minute, waiting, oldest_wait_seconds, knew_outcomes, knew_waiting,
        knew_wait
    )
    SELECT n.name, queue, date_trunc('minute', now()), waiting, wait, knew_outcomes, knew_waiting,
        knew_wait
    FROM deck_namespace n, jsonb_to_recordset(%s::jsonb) AS sampled (
        queue text, waiting bigint, wait float8, knew_outcomes boolean, knew_waiting boolean,
        knew_wait boolean
    )
    WHERE n.name = %s AND (waiting > 0 OR knew_outcomes OR knew_waiting)
    ON CONFLICT (namespace, queue, minute) DO UPDATE SET
        waiting = greatest(old.waiting, excluded.waiting),
        oldest_wait_seconds = greatest(old.oldest_wait_seconds, excluded.oldest_wait_seconds),
        knew_outcomes = old.knew_outcomes OR excluded.knew_outcomes,
        knew_waiting = old.knew_waiting OR excluded.knew_waiting,
        knew_wait = old.knew_wait OR excluded.knew_wait
"""
LARGEST_BACKLOG = 2**62


def sample() -> bool:
    for namespace, names in rows(GATED_QUEUES):
        try:
            read = overview_under(READER, Holds(now(), [], []), namespace, names)
        except NamespaceNotFound:
            continue
        samples = [
            {
                "queue": queue.name,
                "waiting": min(queue.waiting.at_least, LARGEST_BACKLOG),
                "wait": queue.oldest_wait_seconds or 0,
                "knew_outcomes": queue.gate_jobs.outcomes_known,
                "knew_waiting": queue.waiting.known,
                "knew_wait": queue.wait_known,
            }
            for queue in read.queues
        ]
        with short_transaction():
            rows(ONE_WRITER)
            rows(SAMPLE, [to_json(samples), namespace])
    return False


STEP = Step("gates", 10, lambda *_: sample(), own_transactions=True)
