"""The manual's first examples, as they are printed, and its links."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.support import wait_until
from tests.support.deck import state
from tests.support.manual import ROOT, examples

PAGES = ["README.md", "CHANGELOG.md", *(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
PATH = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def test_a_task_runs_without_a_project(spawn, tmp_path):
    script = examples("docs/start-django.md")[-1].removeprefix(". .venv/bin/activate\n")
    spawn("bash", "-ec", script, cwd=tmp_path, env=PATH).wait_for_output("Hello, Deck!")


def test_the_tasks_page_enqueues_and_runs_its_jobs(spawn, tmp_path):
    module, enqueue, _ = examples("docs/tasks.md", "python")
    (tmp_path / "shop.py").write_text(module)
    spawn("bash", "-ec", examples("docs/tasks.md")[0], cwd=tmp_path, env=PATH)
    spawn("deck", "manage", "shell", "-c", enqueue, cwd=tmp_path).finish()
    wait_until(lambda: state("emails").counts["succeeded"] == 1000, timeout=120)
    wait_until(lambda: state("reports").counts["succeeded"] == 1)


def test_the_readmes_index_lists_every_page_once():
    index = (ROOT / "README.md").read_text().partition("\n## Docs\n")[2]
    assert sorted(["README.md", *re.findall(r"\]\((.*?)\)", index)]) == sorted(PAGES)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_link_leads_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        linked = (ROOT / page).parent / path if path else ROOT / page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
