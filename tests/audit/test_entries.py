import pytest
from django.db import IntegrityError

from queues import audit
from queues.access import principal_for_user
from queues.controls.namespaces import create_namespace, delete_namespace
from queues.controls.pauses import pause
from queues.dispatch import gates
from queues.models import AuditEntry, Pause
from tests.support.deck import admin, operator, target


@pytest.mark.parametrize(
    "attempt",
    [
        lambda entry: entry.save(),
        lambda entry: entry.delete(),
        lambda entry: AuditEntry.objects.update(actor="somebody else"),
        lambda entry: AuditEntry.objects.all().delete(),
    ],
)
def test_nobody_edits_or_deletes_an_entry_through_the_orm(attempt):
    pause(operator, target())
    with pytest.raises(IntegrityError, match="append-only"):
        attempt(AuditEntry.objects.get())


def test_an_entry_outlives_its_user_queue_and_namespace(make_user):
    user = make_user("operator")
    create_namespace(admin, "billing")
    pause(principal_for_user(user), target("mail", "billing"), seconds=60, reason="bounces")
    user.delete()
    delete_namespace(admin, "billing")

    entry = AuditEntry.objects.get(action="pause")
    assert (entry.actor, entry.entrance, entry.reason) == ("operator", "page", "bounces")
    assert (entry.namespace, entry.queue, entry.before) == ("billing", "mail", None)
    assert entry.after["duration_seconds"] == 60
    assert not Pause.objects.exists()


def test_a_change_that_cannot_be_audited_does_not_happen(monkeypatch):
    monkeypatch.setattr(audit, "record", lambda *args, **kwargs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        pause(operator, target())
    assert not Pause.objects.exists()


def test_a_pause_is_logged_even_if_the_database_fails_just_after_its_commit(monkeypatch, caplog):
    monkeypatch.setattr(gates, "PARTITIONS", "SELECT 1 / 0")
    with caplog.at_level("INFO", "queues.audit"):
        pause(operator, target())

    assert Pause.objects.exists()
    assert caplog.messages == ["consume_pause_started"]
