import pytest

from queues.controls import previews


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(previews, "BATCH_JOBS", 10)
