"""A task's figures, as HTML in which there is nothing that a user wrote."""

from django.utils.html import format_html

from queues.reports.tasks import TaskRow
from queues.reports.verdict import is_failing
from queues.web.formats import NOTHING, UNKNOWN, rough


def failure_rate(task: TaskRow) -> str:
    if not task.attempts:
        return NOTHING if task.attempts_known else UNKNOWN
    percent = 100 * task.failures / task.attempts
    rate = "<1%" if 0 < percent < 1 else ">99%" if 99 < percent < 100 else f"{percent:.0f}%"
    tone = "danger-text" if is_failing(task.failures, task.successes) else "" if percent else "zero"
    return format_html(
        '<span class="{}">{}</span> <small class="muted">of {}{}</small>',
        *(tone, rate, f"{task.attempts:,}", "" if task.attempts_known else " known"),
    )


def run_time(task: TaskRow) -> str:
    if task.mean_seconds is None:
        return NOTHING if task.attempts_known and not task.gated else UNKNOWN
    if task.mean_seconds < 1:
        return f"{task.mean_seconds * 1000:.0f}ms"
    return f"{task.mean_seconds:.1f}s" if task.mean_seconds < 10 else rough(task.mean_seconds)
