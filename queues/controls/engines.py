from queues.db.queries import rows
from queues.db.targets import Target
from queues.models.engines import STORED, Engine

ENGINES = """
    SELECT engine FROM deck_counts() WHERE namespace = %(namespace)s AND queue = %(queue)s
        AND engine = ANY (%(stored)s)
    UNION
    SELECT engine FROM deck_worker WHERE namespace = %(namespace)s AND queues ? %(queue)s
        AND engine = ANY (%(stored)s)
    UNION
    SELECT jsonb_array_elements_text(gated_engines) FROM "Queues"
    WHERE namespace = %(namespace)s AND name = %(queue)s
"""


def engines_of(target: Target) -> set[Engine]:
    """Those that have had jobs or workers on the queue."""
    stored = [engine.value for engine in STORED]
    found = rows(ENGINES, {"namespace": target.namespace, "queue": target.queue, "stored": stored})
    return {Engine(engine) for (engine,) in found}
