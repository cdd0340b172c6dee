"""The overview's rows, built as text: in a template they took two thirds of the page's time.

Whatever a user can name goes through `escape` or `quote_plus` here.
"""

from collections.abc import Collection
from html import escape
from urllib.parse import quote_plus

from django.utils.safestring import SafeString, mark_safe

from queues import names
from queues.models import Engine
from queues.reports.findings import Finding
from queues.reports.queue_state import QueueState
from queues.reports.recent import NO_ACTIVITY, Recent
from queues.web.formats import NOTHING, UNKNOWN, count, html
from queues.web.page import Page
from queues.web.queues import labels
from queues.web.queues.figures import figures
from queues.web.queues.sparklines import sparkline
from queues.wording.holds import reason_author, terms

UNMARKED_ENGINES = {Engine.DJANGO}


class Rows:
    def __init__(
        self, page: Page, found: dict[str, list[Finding]], recent: dict[str, Recent]
    ) -> None:
        self.found, self.recent, self.may_control = found, recent, page.may["control"]
        self.uncounted = page.overview.sweep_is_late
        self.links = {
            name: escape(page.url(f"queues:{name}") + "&queue=")
            for name in ("queue", "pause", "resume", "activate", "jobs", "failures")
        }

    def of(self, queues: list[QueueState], unmatched: Collection[str]) -> SafeString:
        """Ticking all that match leaves out the `unmatched`."""
        return mark_safe("".join([self._row(queue, queue.name in unmatched) for queue in queues]))

    def _row(self, queue: QueueState, unmatched: bool) -> str:
        name, quoted = escape(names.visible(queue.name)), quote_plus(queue.name)
        heading = f'<a class="name" href="{self.links["queue"]}{quoted}">{name}</a>'
        if not queue.engines <= UNMARKED_ENGINES:
            heading += f' <span class="badge">{labels.engines(queue)}</span>'
        if self.may_control:  # Quoted, since a browser would change a line break in a value.
            heading = (
                f'<input type="checkbox" name="ticked" value="{quoted}" form="several" '
                f'aria-label="Tick {name}"{" data-unmatched" if unmatched else ""}>{heading}'
            )
        trend = sparkline(self.recent.get(queue.name, NO_ACTIVITY))
        if self.uncounted or not (trend or queue.gate_jobs.outcomes_known):
            trend = UNKNOWN
        return (
            f'<tr id="queue-{quoted}"><th scope="row">{heading}</th>'
            f'<td class="state">{self._state(queue)}</td>'
            f'<td class="trend">{trend or NOTHING}</td>'
            f"{self._numbers(queue, quoted)}"
            f"{self._action(queue, name, quoted) if self.may_control else ''}</tr>"
        )

    def _state(self, queue: QueueState) -> str:
        found = self.found[queue.name]
        own = [hold for hold in queue.holds if hold.queue is not None]
        badges = [
            f'<span class="badge {tone}">{text}</span>'
            for text, tone in labels.badges(queue, found)
        ]
        if len(own) < len(queue.holds):  # Beside the first badge, which is the hold's.
            badges.insert(1, '<span class="small">with all queues</span>')
        cell = " ".join(badges) or labels.state_without_badge(queue)
        if rate := labels.rate(queue):
            cell += f' <span class="small">· {rate}</span>'
        for hold in own:
            reason, author = escape(hold.reason), escape(reason_author(hold))
            why = f' {author}<q class="reason" title="{reason}">{reason}</q>' if reason else ""
            cell += f"<p>{html(terms(hold))}{why}</p>"
        for trouble in queue.troubles if found else ():
            cell += f"<p>{escape(trouble.sentence)}</p>"
        if taken := labels.slots_taken(queue):
            cell += f"<p>{escape(taken)}</p>"
        return cell

    def _numbers(self, queue: QueueState, quoted: str) -> str:
        waiting, oldest, running, workers = figures(queue)
        failed = count(total := queue.failed)
        if queue.failed_on_gates:
            failed = f'<a href="{self.links["failures"]}{quoted}">{failed}</a>'
        elif total.at_least:
            failed = f'<a href="{self.links["jobs"]}{quoted}&amp;state=failed">{failed}</a>'
        return (
            f'<td class="num" data-label="Waiting">{waiting}</td>'
            f'<td class="num" data-label="Oldest">{oldest}</td>'
            f'<td class="num" data-label="Running">{running}</td>'
            f'<td class="num" data-label="Failed">{failed}</td>'
            f'<td class="num" data-label="Workers">{workers}</td>'
        )

    def _action(self, queue: QueueState, name: str, quoted: str) -> str:
        own, opens = [hold for hold in queue.holds if hold.queue is not None], " data-dialog"
        if not own:
            verb, url = "Pause", self.links["pause"] + quoted
        elif len(own) > 1:
            verb, url, opens = "Review", self.links["queue"] + quoted, ""
        elif own[0].key is None:
            verb, url = "Activate", self.links["activate"] + quoted
        else:
            verb, url = "Resume", f"{self.links['resume']}{quoted}&amp;key={quote_plus(own[0].key)}"
        return (
            f'<td class="actions"><a class="button small" href="{url}" '
            f'aria-label="{verb} {name}"{opens}>{verb}</a></td>'
        )
