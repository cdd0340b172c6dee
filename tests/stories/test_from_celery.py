"""The six tasks of docs/from-celery.md, as they are printed, do what the page says."""

import shlex
import sys
from datetime import timedelta
from importlib import import_module
from smtplib import SMTPRecipientsRefused, SMTPServerDisconnected
from unittest.mock import Mock
from zoneinfo import ZoneInfo

import pytest

from queues.db.queries import now
from queues.models import FinishedJob, Job, TaskSchedule
from queues.reports.job_details import job_details
from queues.tasks import declared
from queues.tasks.results import split_result_id
from queues.tasks.testing import run_jobs
from tests.support import wait_until
from tests.support.deck import backdate, operator, succeed, take
from tests.support.manual import examples
from tests.support.recurring import make_due
from tests.support.tasks import lines

PAGE = "docs/from-celery.md"
BLOCKS = examples(PAGE, "python")
ON_CELERY, ON_DECK = "\n".join(BLOCKS[::2]), "\n".join(BLOCKS[1::2])

SERVICES = '''
import os, time
from pathlib import Path

HERE = Path(__file__).parent
calls = []

def build_report():
    (HERE / "report").touch()

def index(product):
    calls.append(product)

sync = index

def call_the_bank():
    (HERE / "calling").touch()
    time.sleep(3600)

class Export:
    """Gets no further than the order that the file `allowed` names."""
    total = 100

    def __init__(self, export_id):
        (file := HERE / "export").touch()
        self.written = len(file.read_text().split())

    def remaining_orders(self):
        for order in range(self.written + 1, self.total + 1):
            while not any(order <= int(mark.suffix[1:]) for mark in HERE.glob("allowed.*")):
                time.sleep(0.02)
            yield order

    def write(self, order):
        with (HERE / "export").open("a") as file:
            print(order, file=file)
        self.written += 1
'''


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    for name, text in {"__init__": "", "services": SERVICES, "tasks": ON_DECK}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


@pytest.fixture
def shop(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder.parent)
    yield import_module("shop.tasks")
    for name in "shop", "shop.tasks", "shop.services":
        del sys.modules[name]
    declared.forget_unimported()


@pytest.fixture
def start_worker(spawn, folder):
    def start_worker(command="deck worker --import shop.tasks"):
        worker = spawn(*shlex.split(command), cwd=folder.parent)
        worker.wait_for_output("worker_started")
        return worker

    return start_worker


def id_of(result):
    return split_result_id(result.id)[0]


def test_mail_is_tried_five_times_on_transient_errors_and_once_on_others(shop, monkeypatch):
    def statuses(*outcomes):
        monkeypatch.setattr(shop, "send_mail", Mock(side_effect=outcomes))
        shop.send_receipt.enqueue("ada@example.com")
        return [result.status for result in run_jobs(ahead=timedelta(hours=1))]

    assert statuses(SMTPServerDisconnected(), TimeoutError(), 1) == ["READY", "READY", "SUCCESSFUL"]
    assert statuses(*[ConnectionRefusedError()] * 6) == ["READY"] * 4 + ["FAILED"]
    assert statuses(SMTPRecipientsRefused({}), 1) == ["FAILED"]


@pytest.mark.slow
def test_missed_nights_make_one_report_and_the_next_is_at_three_in_berlin(folder, start_worker):
    start_worker()
    wait_until(TaskSchedule.objects.exists, 90)
    make_due(seconds_ago=3 * 24 * 3600)

    wait_until((folder / "report").exists, 90)
    next_at = TaskSchedule.objects.get().next_at
    assert f"{next_at.astimezone(ZoneInfo('Europe/Berlin')):%H:%M}" == "03:00"
    wait_until(lambda: not Job.objects.exists(), 90)
    # Unless it has just been three o'clock.
    assert FinishedJob.objects.count() == 1 or next_at - now() > timedelta(hours=22, minutes=50)


def test_a_customers_second_sync_waits_and_another_customers_passes_it(shop):
    first, second, other = (id_of(shop.sync_customer.enqueue(customer)) for customer in (7, 7, 8))

    leases = take(3)
    assert [lease.id for lease in leases] == [first, other]

    succeed(*leases)
    assert [id_of(result) for result in run_jobs(raise_errors=True)] == [second]
    assert shop.services.calls == [7]


def test_changes_share_one_reindex_until_it_has_started(shop):
    shop.product_changed(1)
    due = Job.objects.get().ready_at
    for product in 1, 2, 1:
        shop.product_changed(product)
    assert Job.objects.earliest("id").ready_at == due

    run_jobs(ahead=timedelta(minutes=1), raise_errors=True)
    assert shop.services.calls == [1, 2]

    shop.product_changed(1)
    backdate("deck_job", 30, "ready_at")
    assert take()
    shop.product_changed(1)
    assert Job.objects.count() == 2


@pytest.mark.slow
def test_the_export_goes_on_from_its_place_after_a_deploy(shop, folder, start_worker):
    def bar():
        progress = job_details(operator, "default", job).progress
        return progress and (progress.text, progress.note)

    job = id_of(shop.export_orders.enqueue(1))
    (folder / "allowed.40").touch()
    old = start_worker()
    wait_until(lambda: bar() == ("40 of 100 (40%)", "Order 40"), 90)

    old.terminate()
    wait_until(lambda: '"it was asked to stop"' in old.output(), 90)
    (folder / "allowed.70").touch()
    old.finish()
    assert (len(lines(folder / "export")), bar()) == (40, None)

    start_worker()
    wait_until(lambda: bar() == ("70 of 100 (70%)", "Order 70"), 90)
    (folder / "allowed.100").touch()
    ended = wait_until(lambda: FinishedJob.objects.filter(id=job).first(), 90)
    assert (ended.state, ended.spent, ended.errors) == ("succeeded", 1, None)
    assert lines(folder / "export") == [str(order) for order in range(1, 101)]


@pytest.mark.slow
def test_a_blocked_call_is_killed(shop, folder, start_worker):
    job = id_of(shop.fetch_rates.enqueue())
    start_worker(examples(PAGE)[0])
    wait_until((folder / "calling").exists, 90)
    backdate("deck_job", 20, "started_at", "overdue_at")

    ended = wait_until(lambda: FinishedJob.objects.filter(id=job).first(), 120)
    assert (ended.state, ended.error_type) == ("failed", "start_to_close_timeout")
    assert "killed" in ended.errors[0]["message"]


@pytest.mark.slow
def test_celery_accepts_the_originals(spawn, folder):
    pytest.importorskip("celery")
    script = f"{ON_CELERY}\nprint(sum(name.startswith('shop') for name in app.tasks), 'tasks')"
    (folder / "originals.py").write_text(script)
    command = ["python", "-c", "import shop.originals"]
    output = spawn(*command, cwd=folder.parent, env={"DJANGO_SETTINGS_MODULE": None}).finish()
    assert "6 tasks" in output
