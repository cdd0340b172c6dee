"""The examples in docs/testing.md, run by a host project's own test runners."""

import pytest
from django.core.management import call_command

from deck.environment import database_settings
from tests.support.manual import examples

SETTINGS, URLS, *_ = examples("docs/start-django.md", "python")
TASKS, ON_DECK, IMMEDIATE, ON_IMMEDIATE, SQLITE = examples("docs/testing.md", "python")

STRICTER = """
from psycopg import IsolationLevel
DATABASES["default"]["OPTIONS"]["isolation_level"] = IsolationLevel.REPEATABLE_READ
"""
MORE_ON_DECK = """
from asgiref.sync import sync_to_async
from django.db import connection, transaction
from queues.tasks import task

@task
def durable():
    with transaction.atomic(durable=True), connection.cursor() as cursor:
        cursor.execute("SHOW transaction_isolation")
        return cursor.fetchone()[0]

@task
async def in_the_loop():
    return (await charge.aenqueue("ada@example.com", 1)).status

class More(TestCase):
    async def test_from_an_async_test(self):
        await in_the_loop.aenqueue()
        self.assertEqual(len(await sync_to_async(run_jobs)(raise_errors=True)), 3)

def test_with_the_fixture(db):
    durable.enqueue()
    assert run_jobs(raise_errors=True)[0].return_value == "repeatable read"
"""
MORE_ON_SQLITE = """
from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import ImproperlyConfigured
from django.test import TransactionTestCase

class More(TransactionTestCase):
    serialized_rollback = True

    def test_users_come_and_go(self):
        user = User.objects.create_superuser("ada")
        self.client.force_login(user)
        self.assertEqual(self.client.get("/admin/").status_code, 200)
        group = Group.objects.create(name="All")
        group.permissions.set(Permission.objects.all())
        user.groups.add(group)
        user.groups.clear()
        user.is_active = False
        user.save()
        user.delete()

    def test_decks_backend_says_what_it_needs(self):
        with self.settings(TASKS={"default": {"BACKEND": "queues.tasks.DeckBackend"}}):
            with self.assertRaisesMessage(ImproperlyConfigured, "default database is SQLite"):
                charge.enqueue("ada@example.com", 25)
"""
PYTEST = ["-m", "pytest", "--ds=shop.settings"]


@pytest.fixture
def run_tests(tmp_path, spawn):
    def run_tests(command, settings, tests):
        call_command("startproject", "shop", tmp_path)
        files = {"settings": SETTINGS + settings, "urls": URLS, "tasks": TASKS, "test_shop": tests}
        for name, text in files.items():
            with (tmp_path / f"shop/{name}.py").open("a") as file:
                file.write(f"\n{text}")
        return spawn(
            "python", *command, env={"DJANGO_SETTINGS_MODULE": None}, cwd=tmp_path
        ).finish()

    return run_tests


@pytest.mark.slow
def test_jobs_run_in_a_tests_transaction_under_repeatable_read(run_tests, empty_database_url):
    settings = f"DATABASES = {{'default': {database_settings(empty_database_url)!r}}}{STRICTER}"
    assert "5 passed" in run_tests(PYTEST, settings, ON_DECK + MORE_ON_DECK)


@pytest.mark.parametrize(
    ("command", "success"),
    [
        (["manage.py", "test"], "Ran 3 tests"),
        pytest.param([*PYTEST, "--nomigrations"], "3 passed", marks=pytest.mark.slow),
    ],
    ids=["with migrations and checks", "without"],
)
def test_a_projects_tests_may_use_sqlite(run_tests, command, success):
    assert success in run_tests(command, IMMEDIATE + SQLITE, ON_IMMEDIATE + MORE_ON_SQLITE)
