"""A host project's own tests, on a database that is made without migrations."""

import pytest
from django.core.management import call_command

from deck.environment import database_settings
from tests.support.manual import examples

SETTINGS, URLS, TASKS = examples("docs/start-django.md", "python")
TESTS = """
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import TestCase, TransactionTestCase
from queues.access import Role, local_principal
from queues.controls.access import grant
from shop.tasks import welcome

class Checks:
    def test_enqueue(self):
        result = welcome.enqueue("x" * 5000)
        self.assertEqual(welcome.get_result(result.id).args, ["x" * 5000])
        call_command("deck_token", "list")

    def test_page(self):
        user = User.objects.create_user("on-call")
        grant(local_principal(), user, Role.OPERATOR)
        self.client.force_login(user)
        welcome.enqueue("first@example.com")
        self.assertContains(self.client.get("/ops/deck/"), "emails")

class InATransaction(Checks, TestCase): pass
class WithFlushes(Checks, TransactionTestCase): pass
"""


@pytest.mark.parametrize(
    ("migrate", "command", "success"),
    [
        (True, ["-m", "pytest", "--ds=shop.settings", "--nomigrations"], "4 passed"),
        (False, ["manage.py", "test"], "Ran 4 tests"),
    ],
)
@pytest.mark.slow
def test_they_pass(tmp_path, spawn, empty_database_url, migrate, command, success):
    database = database_settings(empty_database_url) | {"TEST": {"MIGRATE": migrate}}
    call_command("startproject", "shop", tmp_path)
    for name, text in {
        "settings": f"{SETTINGS}\nDATABASES = {{'default': {database!r}}}",
        "urls": URLS,
        "tasks": TASKS,
        "test_shop": TESTS,
    }.items():
        with (tmp_path / f"shop/{name}.py").open("a") as file:
            file.write(f"\n{text}")

    env = {"DJANGO_SETTINGS_MODULE": None}
    assert success in spawn("python", *command, env=env, cwd=tmp_path).finish()
