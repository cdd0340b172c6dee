"""The queues of a run, and what all of its processes agree on."""

import os
from pathlib import Path

NAMESPACE = "default"
ZOMBIE_TIMEOUT = 5

DJANGO_QUEUES = ("emails", "reports", "payments")
HTTP_QUEUES = ("emails", "webhooks")  # One cap covers both kinds of worker on `emails`.
CONTROLLED_QUEUES = tuple(sorted({*DJANGO_QUEUES, *HTTP_QUEUES}))
STAGED_QUEUE = "overtaken"

GATED_QUEUES = ("invoices", "imports")  # Celery and RQ workers serve both.
SHARED_QUEUE = "imports"  # Django workers serve it too, under the same limits.
GATED_SECONDS = 0.2
CELERY_SLOTS = 3

# Each group has jobs in every controlled queue, on both kinds of worker.
GROUP_LIMITS = {"customer:1": 1, "customer:2": 1, "region:1": 2, "region:2": 2}
GROUPED_SECONDS = 0.1

# An operator pauses and limits these. Each task has jobs in each group, in every Django queue.
TENANTS = ("tenant:1", "tenant:2")
NARROW_TASKS = ("tasks/chaos.tasks.calls_vendor", "tasks/chaos.tasks.calls_partner")
NARROW_GROUPS = tuple(f"groups/{tenant}" for tenant in TENANTS)

MAX_ATTEMPTS = {
    "emails": 3,
    "reports": 2,
    "payments": 1,
    "webhooks": 2,
    STAGED_QUEUE: 5,
    SHARED_QUEUE: 2,
}


def folder() -> Path:
    return Path(os.environ["CHAOS_FOLDER"])
