"""The demo's people, token and controls, all made through the ordinary controls."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.crypto import salted_hmac

from deck.demo import tasks
from deck.site import accounts
from queues.access import Entrance, Principal, Role, local_principal, principal_for_user
from queues.access.roles import HUMAN_ROLES
from queues.controls import access, limits, pauses, windows
from queues.db.queries import now
from queues.db.targets import Target
from queues.errors import NotFound
from queues.limits import ByField
from queues.models import Pause
from queues.names import DEFAULT_NAMESPACE
from queues.schedules.schedule import Schedule

_TOKEN = "demo"
_LIMITS: dict[str, ByField] = {
    "emails": {"breaker": 5, "breaker_cool_down_seconds": 10},
    "webhooks": {"max_attempts": 2},
    "thumbnails": {"max_workers": 3},
    "payments": {"rate_limit": 3, "rate_period_seconds": 1},
    # None of its jobs has run, so only this lets the resume dialog estimate.
    "search-index": {"rate_limit": 5, "rate_period_seconds": 1},
}


@dataclass(frozen=True)
class Keys:
    passwords: dict[Role, str]
    token: str


def set_up() -> Keys:
    """The controls are set once: what a visitor changes survives a restart."""
    keys = Keys({role: _sign_in_for(role) for role in HUMAN_ROLES}, _new_token())
    if not Pause.objects.exists():
        operator = User.objects.get(username=Role.OPERATOR)
        with transaction.atomic():
            _set_controls(principal_for_user(operator, Entrance.COMMAND))
            _enqueue_first_jobs()
    return keys


def _set_controls(operator: Principal) -> None:
    for queue, values in _LIMITS.items():
        limits.set_limits(operator, Target(DEFAULT_NAMESPACE, queue), values)
    reason = "Rebuilding the search cluster. Resume once it is green."
    pauses.pause(operator, Target(DEFAULT_NAMESPACE, "search-index"), reason=reason)
    hourly = Schedule("UTC", cron=f"{(now().minute + 10) % 60} * * * *", duration_seconds=60)
    reason = "The mail provider rotates its sending addresses."
    windows.add_window(operator, Target(DEFAULT_NAMESPACE, "emails"), hourly, reason)


def _enqueue_first_jobs() -> None:
    """What the steady load would never produce, or not within a minute."""
    for number in range(1, 6):
        tasks.export_ledger.enqueue(number)  # No worker serves its queue.
        tasks.build_sales_report.using(run_after=now() + timedelta(hours=number)).enqueue(number)
    for _ in range(12):
        tasks.sync_customer.enqueue(7)
    for image in range(150):
        tasks.resize_image.enqueue(image)


def _sign_in_for(role: Role) -> str:
    # From this installation's secret key: the same at every start, and on no other machine.
    password = salted_hmac("demo password", role, algorithm="sha256").hexdigest()[:16]
    user = User.objects.filter(username=role).first()
    if user is None:
        accounts.save_new_user(accounts.new_user(role), password, role)
    elif not user.check_password(password):
        user.set_password(password)
        user.save()
    return password


def _new_token() -> str:
    """The last start's secret was stored nowhere, so it cannot be shown again."""
    with suppress(NotFound):
        access.revoke_token(local_principal(), _TOKEN)
    return access.create_token(local_principal(), _TOKEN, Role.OPERATOR)[1]
