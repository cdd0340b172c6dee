"""However a namespace comes to exist, the audit says so, once."""

import os

from queues.access import local_principal
from queues.controls.namespaces import create_namespace
from queues.models import AuditEntry, Namespace
from queues.sweep import steps
from tests.support.deck import add_jobs, admin
from tests.support.races import blocked, uncommitted

CREATIONS = AuditEntry.objects.filter(action="create_namespace")


def test_a_worker_that_names_a_new_namespace_is_recorded_as_creating_it(worker):
    for _ in range(2):
        worker("--namespace", "new", "--queue", "default")
    entry = CREATIONS.get()
    assert (entry.namespace, entry.actor_type, entry.entrance) == ("new", "local", "command")
    assert entry.reason == "A worker started in it."


def test_a_job_in_a_new_namespace_has_deck_recorded_as_creating_it():
    for queue in ("one", "two"):
        add_jobs(queue=queue, namespace="new")
        steps.run_all()
    entry = CREATIONS.get()
    assert (entry.namespace, entry.actor) == ("new", "Deck")
    assert entry.reason == "A job was enqueued in it."
    assert Namespace.objects.filter(name="new").exists()


def test_of_two_who_create_it_at_once_only_the_first_is_recorded():
    add_jobs(namespace="new")
    with uncommitted(create_namespace, admin, "new"):
        sweep = blocked(steps.run_all)
    sweep.result(30)
    assert CREATIONS.get().actor == "admin"


def test_a_worker_under_an_account_with_no_name_is_named_by_its_id(monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 1234567)
    assert local_principal().label.startswith("1234567@")
