"""Each row's recent throughput. Built as text, since a page may hold a thousand."""

from queues.reports.recent import SPARKLINE_MINUTES, Recent

HEIGHT = 20
SVG = f'<svg class="sparkline" width="{5 * SPARKLINE_MINUTES}" height="{HEIGHT}" role="img">'
# Where each minute's bar starts, the newest first.
FEET = [f"M{5 * minute + 2} {HEIGHT}" for minute in reversed(range(SPARKLINE_MINUTES))]


def sparkline(lately: Recent) -> str:
    """One bar a minute, scaled to the row's own peak. Only numbers go into the markup."""
    if not lately.ages or not lately.finished:
        return ""
    peak = max(lately.finished)
    minutes = sorted(zip(lately.ages, lately.finished, strict=True), reverse=True)
    bars = "".join([f"{FEET[age]}v-{HEIGHT * count // peak or 1}" for age, count in minutes])
    failed = f", {lately.failed_for_good:,} failed" if lately.failed_for_good else ""
    return (
        f"{SVG}<title>{sum(lately.finished):,} finished in {SPARKLINE_MINUTES} minutes{failed}; "
        f'at most {peak:,} a minute</title><path d="{bars}"/></svg>'
    )
