from queues.controls.namespaces import create_namespace
from queues.models import FinishedJob
from queues.sweep import pruning, steps
from tests.support.deck import add_jobs, admin, backdate, state
from tests.support.repairs import carry_out, failed, succeeded

DAY = 86400


def after(seconds):
    backdate("deck_finished_job", seconds, "finished_at")
    steps.run_all()
    return +state().counts


def test_succeeded_and_cancelled_jobs_go_after_seven_days_and_failed_jobs_stay(monkeypatch):
    monkeypatch.setattr(pruning, "BATCH", 2)
    succeeded(5), failed(), carry_out("cancel", add_jobs()), add_jobs()
    assert after(7 * DAY - 600) == {"succeeded": 5, "failed": 1, "cancelled": 1, "waiting": 1}
    assert after(601) == {"failed": 1, "waiting": 1}
    assert after(3650 * DAY) == {"failed": 1, "waiting": 1}
    assert FinishedJob.objects.get().state == "failed"


def test_each_namespace_has_its_own_retention():
    create_namespace(admin, "brief", retention_days=1)
    succeeded(), succeeded(namespace="brief")
    after(DAY + 1)
    assert FinishedJob.objects.get().namespace == "default"
