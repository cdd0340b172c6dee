"""The charts on a queue's page. They refresh on their own, slower, clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from html import escape
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.safestring import mark_safe

from queues import durations
from queues.db.targets import Target
from queues.reports import charts
from queues.reports.gate_caveats import unreported, untimed
from queues.reports.queue_state import QueueState
from queues.reports.queues import queue_state
from queues.web.page import Page, page_view
from queues.web.queues import plots

DEFAULT_PERIOD = "1h"
# A bucket's column, which shows its value under the pointer. No user's text goes into it.
READOUT = '<rect x="{}" width="1" height="100"><title>{}: {}</title></rect>'


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    summary: str
    lines: list[tuple[str, str]]
    area: str
    line: str
    gaps: str
    readouts: str


@page_view()
def charts_fragment(page: Page) -> HttpResponse:
    state = queue_state(page.principal, Target(page.namespace, page.queue))
    return render(page.request, "queues/queue/charts.html", context(page, state))


def context(page: Page, state: QueueState) -> dict[str, Any]:
    chosen = page.request.GET.get("period", "").strip().lower()
    chosen = chosen if chosen in charts.PERIODS else DEFAULT_PERIOD
    period = charts.PERIODS[chosen]
    history = charts.history(page.principal, state.target, period, state.gated_engines)
    starts, finished, failed, waiting, waits, succeeded = zip(*history.buckets, strict=True)
    zone = timezone.get_current_timezone()
    times = [_label(start, chosen, zone) for start in starts]
    each = durations.exact(history.period.bucket.total_seconds())
    each = "minute" if each == "1m" else each
    columns: list[list[str]] = []
    untimed_backlog = any(each.waiting and each.wait_seconds is None for each in history.buckets)

    def chart(title: str, unit: str, values: Sequence[float | None], note: str = "") -> Chart:
        worded = durations.rough if title == "Wait" else "{:,}".format
        columns.append(["unknown" if value is None else worded(value) for value in values])
        known = [value for value in values if value is not None]
        peak = max(known, default=0)
        scale = (plots.duration_scale if title == "Wait" else plots.count_scale)(peak)
        if title in ("Finished", "Failed", "Records"):
            summary, area, line = f"{sum(known):,} in all{note}", plots.bars(values, scale), ""
        else:
            summary, (area, line) = f"peak {worded(peak)}", plots.steps(values, scale)
        readouts = mark_safe("".join(map(READOUT.format, range(len(times)), times, columns[-1])))
        if title == "Wait" and untimed_backlog:
            summary = f"peak at least {worded(peak)}" if peak else "unknown"
        summary = summary if known else "unknown"
        return Chart(title, unit, summary, scale.lines, area, line, plots.gaps(values), readouts)

    failures = sum(filter(None, failed))
    ratio = failures / (sum(succeeded) + failures or 1)
    share = f", {ratio:.1%} of all attempts" if ratio >= 0.001 else ""
    if state.only_records:
        drawn = [
            chart("Records", f"delivered per {each}", finished),
            chart("Lag", "records", waiting),
        ]
    else:
        drawn = [
            chart("Finished", f"jobs per {each}", finished),
            chart("Failed", f"attempts per {each}", failed, share),
            chart("Backlog", "jobs waiting", waiting),
            chart("Wait", "of the oldest job", waits),
        ]
    return {
        "caveats": [*unreported([state]), *untimed(state)],
        "period": history.period,
        "periods": [
            (period.label, page.url("queues:queue", queue=state.name, period=key), key == chosen)
            for key, period in charts.PERIODS.items()
        ],
        "refresh_url": page.url("queues:charts", queue=state.name, period=chosen),
        "refresh_seconds": "10" if chosen == DEFAULT_PERIOD else "60",
        "charts": drawn,
        "width": str(len(times)),
        "ticks": plots.ticks(history),
        "spans": plots.spans(history),
        "marks": [
            (f"{plots.position(history, at):.2f}%", f"{_label(at, chosen, zone)}: {event.sentence}")
            for event in history.changes
            for at in [event.entry.at.astimezone(UTC)]
        ],
        "zone": timezone.get_current_timezone_name(),
        "rows": _table(history, times, columns),
    }


def _table(history: charts.History, times: list[str], columns: list[list[str]]) -> str:
    """Everything that the charts show, newest first."""
    notes: list[dict[str, None]] = [{} for _ in times]

    def bucket(moment: datetime) -> int:
        number = (moment.astimezone(UTC) - history.start) // history.period.bucket
        return min(number, len(times) - 1)

    for began, ended in history.paused:
        for number in range(bucket(began), bucket(ended - ended.resolution) + 1):
            notes[number]["Paused"] = None
    for event in history.changes:
        notes[bucket(event.entry.at)][str(event.sentence)] = None
    rows = zip(times, *columns, (escape("; ".join(said)) for said in notes), strict=True)
    row = (
        '<tr><th scope="row">{}</th>'
        + '<td class="num">{}</td>' * len(columns)
        + "<td>{}</td></tr>"
    )
    return mark_safe("".join(row.format(*cells) for cells in reversed(list(rows))))


def _label(moment: datetime, period: str, zone: tzinfo) -> str:
    return moment.astimezone(zone).strftime("%H:%M" if period == "1h" else "%a %d %H:%M")
