"""The metrics that have a `task` label. The sweep bounds the number of its values."""

from collections.abc import Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, Metric, SummaryMetricFamily

from queues.access import Permission, Principal
from queues.models import TaskTotal

LABELS = ["namespace", "queue", "task"]


def task_metrics(principal: Principal, namespaces: Sequence[str]) -> Iterator[Metric]:
    for namespace in namespaces:
        principal.require(Permission.VIEW, namespace)
    succeeded = CounterMetricFamily(
        "deck_attempts_succeeded", "Attempts that succeeded.", labels=LABELS
    )
    failed = CounterMetricFamily(
        "deck_attempts_failed", "Attempts that failed, whether retried or not.", labels=LABELS
    )
    run_time = SummaryMetricFamily(
        "deck_run_seconds", "How long attempts took. Gates do not report it.", labels=LABELS
    )
    for total in TaskTotal.objects.filter(namespace__in=namespaces).order_by("id"):
        labels = [total.namespace, total.queue, total.task]
        succeeded.add_metric(labels, total.succeeded)
        failed.add_metric(labels, total.failed)
        if total.timed:
            run_time.add_metric(labels, total.timed, total.seconds)
    yield from (succeeded, failed, run_time)
