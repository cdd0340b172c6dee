"""Metrics of tasks and groups. Only those with a pause or a limit have any, which bounds them."""

from collections.abc import Callable, Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric

from queues.access import Principal
from queues.reports.holds import holds_in
from queues.reports.narrow import NarrowState, narrow_states


def _pause_age(state: NarrowState, *, open_ended: bool = False) -> float:
    since = [hold.since for hold in state.pauses if not (open_ended and hold.deadline)]
    return (state.at - min(since, default=state.at)).total_seconds()


def _rate(state: NarrowState) -> float | None:
    if (row := state.stored) and row.rate_limit and row.rate_period_seconds:
        return row.rate_limit / row.rate_period_seconds
    return None


GAUGES: dict[str, tuple[str, Callable[[NarrowState], float | None]]] = {
    "deck_narrow_pause_active": ("1 while it has a pause of its own.", lambda s: bool(s.pauses)),
    "deck_narrow_pause_age_seconds": ("Age of the oldest of those, or 0.", _pause_age),
    "deck_narrow_open_ended_pause_age_seconds": (
        "Age of the oldest that has no deadline, or 0.",
        lambda s: _pause_age(s, open_ended=True),
    ),
    "deck_narrow_jobs_running": ("Its running jobs, in all queues.", lambda s: s.running),
    "deck_narrow_max_workers": ("An operator's cap on it.", lambda s: s.limits.max_workers),
    "deck_narrow_rate_limit_per_second": ("An operator's rate limit on it.", _rate),
}


def narrow_metrics(principal: Principal, namespaces: Sequence[str]) -> Iterator[Metric]:
    read = holds_in(principal, namespaces)
    states = [one for name in namespaces for one in narrow_states(principal, read, name).values()]
    for name, (meaning, reading) in GAUGES.items():
        gauge = GaugeMetricFamily(name, meaning, labels=["namespace", "kind", "name"])
        for state in states:
            if (value := reading(state)) is not None:
                target = state.target
                gauge.add_metric([target.namespace, target.kind, target.name], value)
        yield gauge
