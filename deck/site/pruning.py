"""The site's step of the sweep. A host project's sessions are its own business."""

from typing import Any

from axes.models import AccessAttempt, AccessLog
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from deck.site.throttle import REMEMBER_FOR

BATCH = 1000


def prune() -> bool:
    at = timezone.now()
    old: list[QuerySet[Any]] = [
        Session.objects.filter(expire_date__lt=at),
        AccessAttempt.objects.filter(attempt_time__lt=at - settings.AXES_COOLOFF_TIME),
        AccessLog.objects.filter(attempt_time__lt=at - REMEMBER_FOR),
    ]
    pruned = [rows.filter(pk__in=rows.order_by().values("pk")[:BATCH]).delete()[0] for rows in old]
    return max(pruned) >= BATCH
