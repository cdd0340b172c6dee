"""The short form of `make chaos`."""

import re
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from chaos.checks import PROPERTIES
from chaos.database import SAFEGUARDS
from tests.support import wait_until
from tests.support.machine import require_program
from tests.support.processes import is_gone

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def chaos(spawn, tmp_path):
    require_program("redis-server")
    runs = []

    def chaos(*arguments):
        command = ["python", "-m", "chaos", "--seed=1", "--jobs=3000", *arguments]
        runs.append(spawn(*command, env={"TMPDIR": tmp_path}))
        return runs[-1]

    yield chaos
    for run in runs:
        run.terminate()
        run.wait(180)


def verdicts(output, word):
    return set(re.findall(rf"^{word} +(.*?)(?: \(\d+\))?$", output, re.MULTILINE))


def test_every_property_holds_under_every_kind_of_fault(chaos, tmp_path):
    output = chaos().finish(timeout=700)
    assert verdicts(output, "ok") > set(PROPERTIES)
    assert not list(tmp_path.iterdir())


def test_the_checker_fails_without_each_safeguard(chaos):
    output = chaos(*(f"--without={name}" for name in SAFEGUARDS)).finish(timeout=700, status=1)

    assert verdicts(output, "FAILED") >= {"No claim fell inside a pause", "No cap was exceeded"}
    assert "No task started faster than its rate limit" in verdicts(output, "FAILED")
    assert "No group ran more jobs than its limit" in verdicts(output, "FAILED")
    assert re.search(r"FAILED  Each job has one final state.*\n +Attempt .* was ended by", output)
    assert verdicts(output, "ok") >= {"No accepted job was lost", "The counters equal a real count"}


def test_an_interrupted_run_leaves_nothing_behind_even_what_it_had_frozen(chaos):
    run = chaos()
    folder = Path(wait_until(lambda: re.search(r"jobs, in (.*)\n", run.output()), 90)[1])

    def processes_once_one_is_frozen():
        found = psutil.Process(run.pid).children(recursive=True)
        with suppress(psutil.NoSuchProcess):
            return any(one.status() == psutil.STATUS_STOPPED for one in found) and found

    started = wait_until(processes_once_one_is_frozen, 400)
    run.send_signal(signal.SIGINT)

    run.finish(timeout=180, status=130)
    wait_until(lambda: all(map(is_gone, started)))
    assert not folder.exists()
