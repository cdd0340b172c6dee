import secrets
import stat
from urllib.parse import urlsplit

import psycopg
import pytest

from deck import backups
from deck.errors import SetupError
from queues.access import local_principal
from queues.controls import pauses
from queues.db.targets import Target
from tests.support.deck import add_jobs


def contents(url):
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {
            table: sorted(connection.execute(f'SELECT whole::text FROM "{table}" whole'))
            for (table,) in tables.fetchall()
        }


@pytest.fixture
def backup(tmp_path, monkeypatch, database_url, make_user, make_token):
    make_user("operator", ["default"])
    make_token()
    add_jobs(3, "emails")
    pauses.pause(local_principal(), Target("default", "emails"), reason="Vendor down: очередь")
    monkeypatch.setenv("DATABASE_URL", database_url)
    backups.back_up(file := tmp_path / "a backup")
    return file


@pytest.fixture
def occupied(backup, empty_database_url, monkeypatch):
    with psycopg.connect(empty_database_url) as connection:
        connection.execute("CREATE TABLE precious AS SELECT 1")
    monkeypatch.setenv("DATABASE_URL", empty_database_url)
    return empty_database_url


def test_a_restore_asks_before_replacing_and_then_brings_back_every_row(
    backup, occupied, database_url, spawn
):
    env = {"DATABASE_URL": occupied}

    assert "already has 1 tables" in spawn("deck", "restore", backup, env=env).finish(status=1)
    assert list(contents(occupied)) == ["precious"]

    spawn("deck", "restore", backup, "--yes", env=env).finish()
    assert contents(occupied) == contents(database_url)
    assert "No migrations to apply" in spawn("deck", "migrate", env=env).finish()
    with psycopg.connect(occupied) as connection, pytest.raises(psycopg.Error, match="audit"):
        connection.execute("DELETE FROM deck_audit_entry")


@pytest.fixture
def owners_url(empty_database_url):
    """An empty database, as a role that owns it and is no superuser."""
    url, role = urlsplit(empty_database_url), f"owner_{secrets.token_hex(6)}"
    with psycopg.connect(empty_database_url, autocommit=True) as superuser:
        superuser.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'p@ss/word'")
        superuser.execute(f"ALTER DATABASE {superuser.info.dbname} OWNER TO {role}")
    yield url._replace(netloc=f"{role}:p%40ss%2Fword@{url.netloc.rpartition('@')[2]}").geturl()
    with psycopg.connect(empty_database_url) as superuser:
        superuser.execute(f"REASSIGN OWNED BY {role} TO CURRENT_USER; DROP ROLE {role}")


@pytest.mark.slow
def test_data_moves_from_the_embedded_database_to_a_server(embedded, owners_url, spawn, tmp_path):
    env = {**embedded.env, "DECK_PASSWORD": "correct horse battery"}
    spawn("deck", "user", "create", "on-call", "--role", "operator", env=env).finish()

    spawn("deck", "backup", tmp_path / "move", env=env).finish()
    moved = {"DATABASE_URL": owners_url}
    spawn("deck", "restore", tmp_path / "move", env=moved).finish()
    spawn("deck", "restore", tmp_path / "move", "--yes", env=moved).finish()

    assert "on-call" in str(contents(owners_url)["auth_user"])
    spawn("deck", "token", "create", "script", "--role", "viewer", env=moved).finish()


def test_a_backup_is_private_and_never_replaces_a_file(backup):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with pytest.raises(SetupError, match="already exists"):
        backups.back_up(backup)


@pytest.mark.parametrize("kept", [slice(0), slice(100), slice(-200)])
def test_a_damaged_backup_changes_nothing(backup, occupied, kept):
    backup.write_bytes(backup.read_bytes()[kept])

    with pytest.raises(SetupError, match="nothing was changed"):
        backups.restore(backup, confirm=lambda *_: None)

    assert list(contents(occupied)) == ["precious"]


def test_a_backup_of_something_else_is_refused(occupied, tmp_path):
    backups.back_up(tmp_path / "other")

    with pytest.raises(SetupError, match="not a backup of Deck"):
        backups.restore(tmp_path / "other", confirm=lambda *_: None)


def test_a_database_in_use_is_not_restored_over(backup, occupied):
    with psycopg.connect(occupied), pytest.raises(SetupError, match="in use"):
        backups.restore(backup, confirm=lambda *_: None)
