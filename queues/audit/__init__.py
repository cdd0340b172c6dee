"""Audit entries, their sentences, and the webhook that announces them."""

from queues.audit.entries import Action, record, timestamp

__all__ = ["Action", "record", "timestamp"]
