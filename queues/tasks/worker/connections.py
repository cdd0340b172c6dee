"""Keeps one task's database connections from harming the next task on its thread."""

from contextlib import suppress

from django.db import Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.transaction import TransactionManagementError
from psycopg.pq import TransactionStatus


def _in_transaction(wrapper: BaseDatabaseWrapper) -> bool:
    if wrapper.in_atomic_block:
        return True
    status = getattr(getattr(wrapper.connection, "info", None), "transaction_status", None)
    return status in (TransactionStatus.INTRANS, TransactionStatus.INERROR)


def release(*, close_all: bool = False) -> TransactionManagementError | None:
    """Do as Django does after a request. Returns an error if uncommitted work had to be dropped."""
    dropped = None
    for wrapper in connections.all(initialized_only=True):
        if _in_transaction(wrapper):
            dropped = TransactionManagementError(
                f"The task left a transaction open on {wrapper.alias!r}, so it was rolled back."
            )
            del connections[wrapper.alias]
        with suppress(Error):
            if dropped or close_all:
                wrapper.close()
            else:
                wrapper.close_if_unusable_or_obsolete()
    return dropped
