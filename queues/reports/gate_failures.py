"""The failed attempts that gates have reported, by queue, task and type of error."""

from typing import NamedTuple

from django.db.models import F

from queues.access import Permission, Principal
from queues.models import GateFailure
from queues.repairs.matching import EARLIEST, LATEST, Filter
from queues.reports.failures import MOST_GROUPS


class GateFailures(NamedTuple):
    groups: list[GateFailure]  # Largest first. A viewer's have no message or traceback.
    groups_not_shown: int


def gate_failures(principal: Principal, wanted: Filter) -> GateFailures:
    """A period chooses the groups that overlap it. It cannot narrow their counts."""
    principal.require(Permission.VIEW, wanted.target.namespace)
    if wanted.group:  # A gated engine's jobs have none.
        return GateFailures([], 0)
    exact = {"queue": wanted.target.queue, "task": wanted.task, "error_type": wanted.error}
    found = GateFailure.objects.filter(
        namespace=wanted.target.namespace,
        last_at__gte=wanted.since or EARLIEST,
        first_at__lte=wanted.until or LATEST,
        **{field: value for field, value in exact.items() if value},
    )
    attempts = F("failed") + F("retried")
    groups = list(found.order_by(attempts.desc(), "queue", "task", "error_type")[:MOST_GROUPS])
    if not principal.may(Permission.INSPECT, wanted.target.namespace):
        for group in groups:
            group.message = group.traceback = ""
    return GateFailures(groups, found.count() - MOST_GROUPS if len(groups) == MOST_GROUPS else 0)
