"""Each row's recent throughput. Built as text, since a page may hold a thousand."""

from django.utils.safestring import mark_safe

from queues.reports.charts import SPARKLINE_MINUTES, Throughput

HEIGHT = 20


def sparkline(throughput: Throughput | None) -> str:
    """One bar a minute, scaled to the row's own peak. Only numbers go into the markup."""
    if throughput is None:
        return ""
    peak = max(throughput.finished)
    bars = "".join(
        f"M{5 * minute + 2} {HEIGHT}v-{max(1, HEIGHT * count // peak)}"
        for minute, count in enumerate(throughput.finished)
        if count
    )
    failed = f", {throughput.failed:,} failed" if throughput.failed else ""
    label = (
        f"{sum(throughput.finished):,} finished in {SPARKLINE_MINUTES} minutes{failed}; "
        f"at most {peak:,} a minute"
    )
    return mark_safe(
        f'<svg class="sparkline" width="{5 * SPARKLINE_MINUTES}" height="{HEIGHT}" role="img">'
        f'<title>{label}</title><path d="{bars}"/></svg>'
    )
