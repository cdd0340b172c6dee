"""Short ways to make jobs in a given state, and to act on them."""

from datetime import UTC, datetime, timedelta

from queues.controls import previews, repairs
from queues.models import Repair, State, Worker
from queues.repairs.matching import Filter
from queues.sweep import steps
from tests.support.deck import PASSWORD, add_jobs, admin, fail, succeed, take, target


def failed(count=1, queue="default", kind="builtins.ValueError", message="it broke", **fields):
    """Jobs that outrank any that are waiting already, so that only these are claimed."""
    ids = add_jobs(count, queue, priority=100, **fields)
    fail(*take(count, queue, fields.get("namespace", "default")), kind=kind, message=message)
    return ids


def succeeded(count=1, queue="default", result="null", **fields):
    ids = add_jobs(count, queue, priority=100, **fields)
    succeed(*take(count, queue, fields.get("namespace", "default")), result=result)
    return ids


def scheduled(count=1, queue="default", **fields):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    return add_jobs(count, queue, run_after=tomorrow.isoformat(), **fields)


def register_worker():
    Worker.objects.create(
        namespace="default",
        name="worker",
        engine="django",
        queues=["default"],
        last_seen_at=datetime.now(UTC),
        silent_after_seconds=600,
    )


def where(state="failed", queue=None, **fields):
    return Filter(target(queue), State(state), **fields)


def preview(action, jobs=None, by=admin):
    """`jobs` is a list of ids or a filter; by default, every failed job."""
    if isinstance(jobs, list):
        return previews.preview_jobs(by, Repair.Action(action), "default", jobs)
    return previews.preview_matching(by, Repair.Action(action), jobs or where())


def confirm(repair, by=admin, **fields):
    return repairs.confirm(by, "default", repair.id, **fields)


def carry_out(action, jobs=None, by=admin, **fields):
    repair = confirm(preview(action, jobs, by), by, **fields)
    steps.run_all()
    repair.refresh_from_db()
    return repair


def sign_in(page, url, name):
    page.goto(url)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
