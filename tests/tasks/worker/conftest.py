import pytest

from queues.tasks.worker import connections
from queues.tasks.worker.connections import pool


@pytest.fixture
def own_pools(monkeypatch):
    """Jobs in this process borrow their connections, from pools that end with the test."""
    connections.install()
    monkeypatch.setattr(pool, "_pools", pools := {})
    monkeypatch.setattr(pool, "IDLE_SECONDS", 600)
    yield pools
    for each in pools.values():
        for idle in list(each.idle):
            idle.connection.close()
