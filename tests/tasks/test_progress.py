"""`report_progress`, from the task's call to the database."""

from contextvars import Context
from fractions import Fraction

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.translation import gettext_lazy

from queues.models import FinishedJob, JobProgress
from queues.reports.job_details import job_details
from queues.reports.job_progress import progress_of
from queues.sweep import pruning
from queues.tasks import report_progress, task
from queues.tasks.compat import Task
from queues.tasks.results import split_result_id
from queues.tasks.stopping import current_run
from queues.tasks.testing import run_jobs
from queues.tasks.worker.progress import ProgressSaver
from queues.tasks.worker.runs import Run, Source
from tests.support import tasks, wait_until
from tests.support.deck import add_jobs, fail, operator, snooze, succeed, take


@task
def halfway():
    report_progress(1, 2, "half")
    return "done"


def start(count=1):
    add_jobs(count)
    return claimed(count)


def claimed(count=1):
    return [Run(lease, Source("default", "default"), "worker") for lease in take(count)]


def report(run, *values):
    context = Context()
    context.run(current_run.set, run)
    context.run(report_progress, *values)


def shown(job_id):
    progress = job_details(operator, "default", job_id).progress
    return progress and (progress.text, progress.note)


def test_a_worker_shows_it_from_an_open_transaction_and_from_the_loop(worker, tmp_path):
    release = tmp_path / "release"
    counting, looping = (
        split_result_id(one.enqueue(str(release)).id)[0]
        for one in (tasks.count_in_a_transaction, tasks.count_on_the_loop)
    )
    worker()

    wait_until(lambda: shown(counting) == ("250 of 1,000 (25%)", "row 250"), 90)
    wait_until(lambda: shown(looping) == ("7 so far", ""), 90)

    release.touch()
    wait_until(lambda: FinishedJob.objects.filter(state="succeeded").count() == 2, 90)
    assert shown(counting) is None


def test_calls_make_no_query_and_a_save_makes_one_only_if_something_changed():
    first, second, silent = runs = start(3)
    saver = ProgressSaver()

    def queries(action):
        with CaptureQueriesContext(connection) as made:
            action()
        return len(made)

    assert queries(lambda: saver.save(runs)) == 0
    assert queries(lambda: [report(run, n, 9) for n in range(5) for run in (first, second)]) == 0
    assert queries(lambda: saver.save(runs)) == 1
    report(first, 4, 9)
    assert queries(lambda: saver.save(runs)) == 0
    report(first, 5, 9)
    saver.save(runs)

    assert [shown(run.lease.id) for run in runs] == [
        ("5 of 9 (55%)", ""),
        ("4 of 9 (44%)", ""),
        None,
    ]
    assert not JobProgress.objects.filter(job_id=silent.lease.id).exists()


def test_an_earlier_attempt_is_never_shown_even_if_it_still_reports():
    [earlier] = start()
    job, saver = earlier.lease.id, ProgressSaver()
    report(earlier, 8, 10, "earlier")
    saver.save([earlier])
    snooze(earlier.lease)
    assert shown(job) is None

    [later] = claimed()
    assert shown(job) is None

    report(later, 1, 10, "later")
    saver.save([later])
    report(earlier, 9, 10, "earlier")
    ProgressSaver().save([earlier])
    assert shown(job) == ("1 of 10 (10%)", "later")


def test_the_sweep_keeps_only_the_progress_of_running_attempts():
    going, succeeded, failed, again = runs = start(4)
    for run in runs:
        report(run, 1, 2)
    ProgressSaver().save(runs)
    succeed(succeeded.lease)
    fail(failed.lease)
    snooze(again.lease)
    claimed()

    pruning.prune()

    assert [row.job_id for row in JobProgress.objects.all()] == [going.lease.id]


def test_a_save_that_fails_raises_nothing_and_is_tried_again():
    [run] = start()
    saver = ProgressSaver()
    report(run, 1, 2)
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE deck_job_progress RENAME TO elsewhere")
        try:
            saver.save([run])
        finally:
            cursor.execute("ALTER TABLE elsewhere RENAME TO deck_job_progress")
    assert shown(run.lease.id) is None

    saver.save([run])
    assert shown(run.lease.id) == ("1 of 2 (50%)", "")


class Three:
    """As NumPy's integers are."""

    def __index__(self):
        return 3


@pytest.mark.parametrize(
    ("values", "text", "note"),
    [
        ((0, 0), "0 of 0", ""),
        ((999, 1000), "999 of 1,000 (99%)", ""),
        ((12, 10), "12 of 10", ""),
        ((Three(), Three(), gettext_lazy("Yes")), "3 of 3 (100%)", "Yes"),
        ((2**63 - 1, None, " a\x00b\ud800\n"), f"{2**63 - 1:,} so far", "a\ufffdb\ufffd"),
        ((1, 2, "é" * 1_000_000), "1 of 2 (50%)", "é" * 199 + "…"),
    ],
    ids=["empty", "nearly", "beyond", "lookalikes", "unstorable", "long"],
)
def test_odd_values_are_stored_and_said_as_they_are(values, text, note):
    [run] = start()
    report(run, *values)
    ProgressSaver().save([run])
    [found] = progress_of(operator, "default", [(run.lease.id, run.lease.attempt)]).values()
    assert (found.text, found.note) == (text, note)


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (("1", 2), TypeError, "whole number as `done`, not str"),
        ((None, 2), TypeError, "whole number as `done`, not NoneType"),
        ((True, 2), TypeError, "whole number as `done`, not bool"),
        ((1, 2.5), TypeError, "whole number as `total`, not float"),
        ((1, Fraction(5, 2)), TypeError, "whole number as `total`, not Fraction"),
        ((-1, 2), ValueError, "`done` must not be negative"),
        ((1, 2**63), ValueError, "`total` must not be over 9,223"),
        ((1, 2, b"x"), TypeError, "text as `note`, not bytes"),
    ],
)
def test_a_bad_value_is_refused_by_name_even_outside_a_worker(values, error, message):
    with pytest.raises(error, match=message):
        report_progress(*values)


def test_it_is_harmless_in_run_jobs_under_another_backend_and_outside_a_task(settings):
    halfway.enqueue()
    assert run_jobs(raise_errors=True)[0].return_value == "done"
    assert halfway.call() == "done"
    package = Task.__module__.removesuffix(".base")
    settings.TASKS = {"default": {"BACKEND": f"{package}.backends.immediate.ImmediateBackend"}}
    assert halfway.enqueue().return_value == "done"
    assert not JobProgress.objects.exists()
