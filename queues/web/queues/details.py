from django.http import HttpResponse

from queues import names
from queues.db.targets import Target
from queues.dispatch.holds import with_key
from queues.reports import verdict, workers
from queues.reports.activity import recent_changes
from queues.reports.banners import Banner, is_own_timed
from queues.reports.builds import builds_of
from queues.reports.queues import overview_under
from queues.reports.recent import NO_ACTIVITY, RECENT_MINUTES, recent
from queues.reports.tasks import breakdown
from queues.reports.trials import past_trips
from queues.web.layout import render
from queues.web.page import Page, page_view
from queues.web.queues import labels
from queues.web.queues.figures import figures


@page_view()
def queue(page: Page) -> HttpResponse:
    principal, target = page.principal, Target(page.namespace, page.queue)
    read = overview_under(principal, page.holds, page.namespace, [page.queue])
    [state] = read.queues
    lately = recent(principal, target, read.at).get(state.name, NO_ACTIVITY)
    found = verdict.findings(state, lately)
    context = {
        "overview": read,
        "queue": state,
        "badges": labels.badges(state, found),
        "slots_taken": labels.slots_taken(state),
        "plain_state": labels.state_without_badge(state),
        "figures": figures(state),
        "breakdown": breakdown(principal, state),
        "recent_minutes": RECENT_MINUTES,
        "about": list(labels.about(state, lately)),
        "holds": [Banner(hold, [state], is_own_timed(principal, hold)) for hold in state.holds],
        "default_pause": with_key(state.holds, state.name, names.DEFAULT_KEY),
        "workers": workers.workers(principal, target, [state]),
        "partitions": workers.partitions(state),
        "builds": builds_of(state),
        "past_trips": past_trips(principal, target, read.at),
        "changes": recent_changes(principal, target, most=5),
    }
    return render(page, "queues/queue/page.html", context, live=True)
