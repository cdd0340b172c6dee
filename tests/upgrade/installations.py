"""Runs the programs of one installed Deck: a release's, or today's."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import django

from tests.support import require_program
from tests.support.machine import skip_outside_ci
from tests.support.manual import ROOT, examples
from tests.support.processes import Server
from tests.upgrade.releases import Release

TODAYS_PROGRAMS = Path(sys.executable).parent


@dataclass(frozen=True)
class Installed:
    release: Release
    source: Path
    programs: Path

    def example(self, page, language, containing=""):
        """The one code block on this release's page that has the text."""
        [block] = [one for one in examples(self.source / page, language) if containing in one]
        return block


def install(release, folder):
    git, source, environment = require_program("git"), folder / "source", folder / "environment"
    if subprocess.run([git, "cat-file", "-e", release.commit], cwd=ROOT).returncode:
        skip_outside_ci(f"Release {release} (commit {release.commit}) is not in this clone")
    source.mkdir()
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    # The same Django as today's, so that whatever an upgrade changes is Deck's doing.
    wanted = [source, f"{source}/client[rq]", f"django=={django.__version__}"]
    for argv in (
        [git, "archive", f"--output={folder}/source.tar", release.commit],
        ["tar", "-xf", folder / "source.tar", "-C", source],
        [sys.executable, "-m", "venv", "--without-pip", environment],
        [*pip, "install", "--quiet", "--no-compile", *wanted],
    ):
        done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return Installed(release, source, environment / "bin")


class Programs:
    """They run in `folder`, outside the checkout, so that a release never imports today's code."""

    def __init__(self, programs, spawn, folder, **env):
        self._programs, self._spawn, self._folder = programs, spawn, folder
        self._env = {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": None,
            "PYTHONDONTWRITEBYTECODE": None,  # Or each start would compile Django again.
            "no_proxy": "*",
            **env,
        }

    def start(self, program, *arguments, env=None):
        path = program if program == "bash" else self._programs / program
        return self._spawn(path, *arguments, env=self._env | (env or {}), cwd=self._folder)

    def deck(self, *arguments, status=0, **env):
        return self.start("deck", *arguments, env=env).finish(status=status)

    def shell(self, code):
        return self.deck("manage", "shell", "-v", "0", "-c", code)

    def script(self, text, **env):
        return self.start("bash", "-c", text, env=env)

    def serve(self, **env):
        return Server(self.start, env).start()

    def results(self, first="pass"):
        """The workload's Django results, by its names for them."""
        return json.loads(self.shell(f"import workload; {first}; workload.print_results()"))

    def fix_the_workload(self):
        (self._folder / "fixed").touch()

    def worker(self, *queues):
        worker = self.start("deck", "worker", "--import=workload", "--queue", *queues)
        worker.wait_for_output("worker_started")
        return worker
