from queues.db.queries import rows
from queues.db.targets import Target
from queues.models import Engine

ENGINES = """
    SELECT engine FROM deck_counts() WHERE namespace = %(namespace)s AND queue = %(queue)s
    UNION
    SELECT engine FROM deck_worker WHERE namespace = %(namespace)s AND queues ? %(queue)s
        AND engine IN ('django', 'http')
    UNION
    SELECT jsonb_array_elements_text(gated_engines) FROM "Queues"
    WHERE namespace = %(namespace)s AND name = %(queue)s
    ORDER BY 1
"""


def engines_of(target: Target) -> list[Engine]:
    """Those that have had jobs or workers on the queue."""
    found = rows(ENGINES, {"namespace": target.namespace, "queue": target.queue})
    return [Engine(engine) for (engine,) in found]
