"""Names to offer in the filters on jobs, which match only whole names."""

from typing import NamedTuple

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.db.targets import Target
from queues.names import visible
from queues.repairs.matching import Filter

MOST_OFFERED = 500
MOST_NEAR = 8

_HERE = "namespace = %(namespace)s AND (%(queue)s::text IS NULL OR queue = %(queue)s)"
_COUNTED = "deck_counts_by('{}', %(namespace)s, %(queue)s, '{{{}}}')".format
KNOWN = {
    "task": f"""
        SELECT name FROM {_COUNTED("task", "scheduled,waiting,running,failed")}
        UNION SELECT task FROM deck_task_total WHERE {_HERE} AND task <> '(other)'
    """,
    "group": f"SELECT DISTINCT name FROM {_COUNTED('group', 'waiting,running')}",
    "error": f"""
        SELECT error_type FROM {_COUNTED("task", "failed")}
        UNION SELECT error_type FROM deck_gate_failure WHERE {_HERE}
    """,
}
# The database's own collation knows the cases of letters beyond ASCII, if it has a locale.
CONTAINING = """
    SELECT name FROM ({}) known (name)
    WHERE name <> ''
        AND strpos(lower(name COLLATE "default"), lower(%(part)s COLLATE "default")) > 0
    ORDER BY name <> %(part)s, name LIMIT %(most)s
"""


class Near(NamedTuple):
    """A filter's text is part of these names, and the whole of none."""

    field: str
    typed: str
    names: list[str]

    def __str__(self) -> str:
        choices = " or ".join(map(visible, self.names))
        return f"The {self.field} filter takes a whole name. Did you mean {choices}?"


def offered(principal: Principal, target: Target) -> dict[str, list[str]]:
    """By field."""
    return {
        field: _containing(principal, target, field, "", MOST_OFFERED)
        for field in ("task", "error")
    }


def near(principal: Principal, wanted: Filter) -> list[Near]:
    found = [
        Near(field, typed, _containing(principal, wanted.target, field, typed, MOST_NEAR))
        for field in KNOWN
        if (typed := getattr(wanted, field))
    ]
    return [one for one in found if one.names and one.typed not in one.names]


def _containing(
    principal: Principal, target: Target, field: str, part: str, most: int
) -> list[str]:
    principal.require(Permission.VIEW, target.namespace)
    asked = {"namespace": target.namespace, "queue": target.queue, "part": part, "most": most}
    return [name for (name,) in rows(CONTAINING.format(KNOWN[field]), asked)]
