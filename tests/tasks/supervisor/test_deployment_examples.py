"""The systemd unit and the Kubernetes example agree with the worker."""

import os
import re
import subprocess
import time

import pytest

from queues import durations
from queues.management.commands.deck_worker import Command
from queues.tasks.supervisor.supervisor import GIVE_UP_AFTER_SECONDS
from tests.support.manual import examples

[UNIT] = examples("docs/deployment.md", "ini")
[MANIFEST] = examples("docs/deployment.md", "yaml")


def options(example):
    words = re.search(r"deck_worker([^]\n]*)", example)[1].replace(",", " ").split()
    return Command().create_parser("manage.py", "deck_worker").parse_args(words)


@pytest.mark.parametrize("example", [UNIT, MANIFEST], ids=["systemd", "Kubernetes"])
def test_sigkill_comes_only_after_the_worker_has_recorded_the_jobs_that_it_ended(example):
    kill_after = re.search(r"(?:TimeoutStopSec=|terminationGracePeriodSeconds: )(\d+)", example)[1]
    assert int(kill_after) > durations.parse(options(example).grace) + GIVE_UP_AFTER_SECONDS


def test_the_probe_passes_only_while_the_workers_file_is_fresh(tmp_path):
    alive, script = tmp_path / "alive", re.search(r"\[sh, -c, '(.*)'\]", MANIFEST)[1]
    script = script.replace(str(options(MANIFEST).liveness_file), str(alive))

    def passes():
        return subprocess.run(["sh", "-c", script]).returncode == 0

    assert not passes()
    alive.touch()
    assert passes()
    os.utime(alive, (time.time() - 180,) * 2)
    assert not passes()
