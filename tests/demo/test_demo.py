import os
import re
import signal

import psutil
import psycopg
import pytest

from deck.postgres.cluster import Cluster
from queues.models import FinishedJob, Pause
from tests.support import free_port, wait_until
from tests.support.processes import is_gone


@pytest.fixture
def start_demo(spawn, tmp_path):
    def start_demo():
        bind = f"127.0.0.1:{free_port()}"
        demo = spawn("deck", "demo", "--bind", bind, env={"DECK_DATA_DIR": tmp_path / "my data"})
        demo.wait_for_output("Ctrl-C stops the demo")
        demo.url = f"http://{bind}"
        demo.sign_ins = dict(re.findall(r"Sign in as (\w+) +password (\w+)", demo.output()))
        return demo

    start_demo.cluster = Cluster(tmp_path / "my data" / "demo")
    yield start_demo
    start_demo.cluster.stop()


@pytest.mark.slow
@pytest.mark.timeout(700)
def test_the_demo_does_real_work_and_its_printed_commands_paste(
    start_demo, sign_in_over_http, spawn, tmp_path
):
    demo = start_demo()

    assert list(demo.sign_ins) == ["viewer", "operator", "admin"]
    for name, password in demo.sign_ins.items():
        page = sign_in_over_http(demo.url, name, password).get("/").text
        assert "Rebuilding the search cluster" in page
    assert not Pause.objects.exists(), "The demo wrote to the database in DATABASE_URL."

    with psycopg.connect(start_demo.cluster.url, autocommit=True) as connection:

        def finished(state):
            query = f"SELECT DISTINCT queue FROM {FinishedJob._meta.db_table} WHERE state = %s"
            return {queue for (queue,) in connection.execute(query, [state])}

        running = {"emails", "reports", "webhooks", "thumbnails", "payments", "crm"}
        wait_until(lambda: finished("succeeded") == running, timeout=150)
        wait_until(lambda: "webhooks" in finished("failed"), timeout=150)

        recovered = """
            SELECT task FROM deck_audit_entry WHERE action = 'task_end_trial' AND actor = 'Deck'
        """
        [task] = wait_until(lambda: connection.execute(recovered).fetchone(), timeout=300)
        assert task.endswith("text_customer")

    viewer = sign_in_over_http(demo.url, "viewer", demo.sign_ins["viewer"])
    wait_until(lambda: "exports has work and no worker" in viewer.get("/").text)
    assert "build_sales_report" in viewer.get("/jobs/?state=scheduled&queue=reports").text
    assert "release_expired_reservations" in viewer.get("/schedules/").text
    assert "sync_customer" in viewer.get("/jobs/?state=succeeded&group=customer:7").text
    wait_until(lambda: "<progress" in viewer.get("/jobs/?state=running&queue=reports").text, 150)

    commands = demo.output()[demo.output().index("# In another terminal") :]
    terminal = spawn("bash", "-ec", commands.partition("# Ctrl-C")[0], cwd=tmp_path)
    terminal.wait_for_output("Hello, Deck!")
    os.killpg(terminal.pid, signal.SIGINT)
    terminal.wait(60)

    started = psutil.Process(demo.pid).children(recursive=True)
    os.killpg(demo.pid, signal.SIGINT)
    assert "Traceback" not in demo.finish()
    wait_until(lambda: all(map(is_gone, started)))


@pytest.mark.slow
def test_a_killed_demo_leaves_no_worker_and_starts_again_with_the_same_sign_ins(start_demo):
    demo = start_demo()
    workers = [p for p in psutil.Process(demo.pid).children() if "deck.demo" in p.cmdline()]
    assert workers

    demo.kill()

    wait_until(lambda: all(map(is_gone, workers)), timeout=90)
    assert start_demo().sign_ins == demo.sign_ins
