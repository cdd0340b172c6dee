"""A host project's worker: its `manage.py`, its logging, and a script that calls the command."""

import pytest

from tests.support.processes import ROOT
from tests.support.results import finished
from tests.tasks.supervisor import bad_day

SETTINGS = """
import os
from deck.environment import database_settings
SECRET_KEY = "secret"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "queues"]
DATABASES = {"default": database_settings(os.environ["DATABASE_URL"])}
TASKS = {"default": {"BACKEND": "queues.tasks.DeckBackend"}}
"""
PLAIN_LOGGING = """
LOGGING = {
    "version": 1,
    "formatters": {"own": {"format": "own: %(message)s"}},
    "handlers": {"own": {"class": "logging.StreamHandler", "formatter": "own"}},
    "root": {"handlers": ["own"], "level": "WARNING"},
}
"""
ARGUMENTS = ["--import=tests.tasks.supervisor.bad_day", "--until-empty", "--skip-checks"]
MANAGE = """
from django.core.management import execute_from_command_line
print("manage.py ran")
execute_from_command_line()
"""
SCRIPT = f"""
import sys, django
from django.core.management import call_command
from django.db import connection
django.setup()
print("the script ran")
if sys.argv[1:]:
    connection.settings_dict["NAME"] = sys.argv[1]
call_command("deck_worker", *{ARGUMENTS})
"""


@pytest.fixture
def run(spawn, tmp_path):
    def run(script, *arguments, settings="", status=0):
        (tmp_path / "shop_settings.py").write_text(SETTINGS + settings)
        (tmp_path / "script.py").write_text(script)
        env = {"DJANGO_SETTINGS_MODULE": "shop_settings", "PYTHONPATH": ROOT}
        return spawn("python", "script.py", *arguments, env=env, cwd=tmp_path).finish(status=status)

    return run


def test_with_no_logging_it_prints_what_it_serves_each_failure_and_why_it_stops(run):
    job = bad_day.fail_at_length.enqueue(5_000_000).id.split("-")[0]
    output = run(MANAGE, "deck_worker", *ARGUMENTS)

    assert output.count("manage.py ran") == 2
    assert 'namespace=default queues=["default"]' in output
    assert (
        f"attempt_failed job={job} task=tests.tasks.supervisor.bad_day.fail_at_length "
        'error=builtins.ValueError message="first line\\nsecondxxx'
    ) in output
    assert 'supervisor_stopped reason="nothing is due"' in output
    assert len(output) < 20_000


def test_a_projects_own_logging_decides_and_a_script_is_not_run_twice(run):
    result = bad_day.fail_at_length.enqueue(5_000_000)
    output = run(SCRIPT, settings=PLAIN_LOGGING)

    assert finished(result).status == "FAILED"
    assert output.count("the script ran") == 1
    assert output.count("attempt_failed") == output.count("own: attempt_failed job=") == 1
    assert "worker_started" not in output
    assert "in fail_at_length" in output
    assert len(output) < 20_000


@pytest.mark.slow
def test_children_refuse_another_database_than_their_supervisors(run):
    output = run(SCRIPT, "postgres", status=1)
    assert "found another database" in output
