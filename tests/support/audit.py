"""What changes left in the audit and the webhook's outbox, oldest first."""

from queues.models import AuditEntry, Delivery


def actions():
    return list(AuditEntry.objects.order_by("id").values_list("action", flat=True))


def messages():
    return list(Delivery.objects.order_by("id").values_list("message", flat=True))
