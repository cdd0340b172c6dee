"""Against the machine's own PostgreSQL, which unlike the embedded one has TLS and extensions."""

import os
import re
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest

from deck import backups
from deck.errors import SetupError
from deck.postgres import clients, programs
from deck.postgres.sharing import using
from tests.support import free_port, require_program

pytestmark = pytest.mark.slow

DECK = "CREATE TABLE dw_task_queue_pauses AS SELECT 'backed up' AS note"
# Like any psql from before August 2025, it stops at a command that it does not know.
OLD_PSQL = r"""#!/bin/sh
[ "$1" = --version ] && echo "psql (PostgreSQL) 12.4" && exit
for argument; do script=${argument#--file=}; done
while read -r command rest; do
    [ "$command" = '\restrict' ] && printf 'invalid command %s\n' "$command" >&2 && exit 3
done < "$script"
"""
EXTENSIONS = "SELECT extname, oid FROM pg_extension WHERE extname <> 'plpgsql' ORDER BY 1"


def run(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


class Server:
    def __init__(self, folder):
        self.log, self.port = folder / "log", free_port()

    def url(self, role, database):
        return f"postgresql://{role}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Its URL for a superuser, and for its owner, who is none."""
        name = f"deck_{uuid.uuid4().hex}"
        run(self.url("super", "postgres"), f"CREATE DATABASE {name} OWNER deck")
        return self.url("super", name), self.url("deck", name)


@pytest.fixture(scope="module")
def postgres():
    """It takes connections both with TLS and without."""
    require_program("pg_lsclusters")
    tools = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    account = programs.server_account()
    user = {"user": account.pw_uid, "group": account.pw_gid} if account else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if account:
            os.chown(folder, account.pw_uid, account.pw_gid)

        def call(program, arguments):
            argv = [program, *arguments.split()]
            subprocess.run(argv, cwd=folder, env={"PATH": os.defpath}, check=True, **user)

        server = Server(Path(folder))
        call(tools / "initdb", "data --username=super --auth=trust --encoding=UTF8 --no-sync")
        call(
            require_program("openssl"),
            "req -x509 -nodes -newkey rsa:2048 -subj /CN=test "
            "-keyout data/server.key -out data/server.crt",
        )
        Path(folder, "data/postgresql.auto.conf").write_text(
            f"port = {server.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
            "ssl = on\nfsync = off\nlog_connections = on\n"
        )
        call(tools / "pg_ctl", "start --pgdata=data --log=log")
        try:
            run(server.url("super", "postgres"), "CREATE ROLE deck LOGIN")
            yield server
        finally:
            call(tools / "pg_ctl", "stop --pgdata=data --mode=immediate")


@pytest.fixture
def back_up(monkeypatch, tmp_path):
    def back_up(url):
        monkeypatch.setenv("DATABASE_URL", url)
        backups.back_up(file := tmp_path / "backup")
        return file

    return back_up


@pytest.fixture
def restore(monkeypatch):
    def restore(url, file):
        monkeypatch.setenv("DATABASE_URL", url)
        missing = backups.restore(file, confirm=lambda *_: None)
        assert run(url, "TABLE dw_task_queue_pauses") == [("backed up",)]
        return missing

    return restore


@pytest.fixture
def only_path(monkeypatch):
    """Hides the machine's programs, except those in this folder."""

    def only_path(folder):
        monkeypatch.setattr(clients, "PACKAGE_FOLDERS", ())
        monkeypatch.setenv("PATH", str(folder))

    return only_path


@pytest.mark.parametrize("options", ["", "?sslmode=require"])
def test_both_use_tls_whenever_deck_itself_does(postgres, back_up, restore, options):
    (_, source), (_, target) = postgres.new_database(), postgres.new_database()
    run(source, DECK)
    before = len(postgres.log.read_text())

    restore(target + options, back_up(source + options))

    connections = re.findall("connection authorized.*", postgres.log.read_text()[before:])
    assert all(any(name in line for line in connections) for name in ("pg_dump", "psql"))
    assert [line for line in connections if "SSL enabled" not in line] == []


def test_with_no_program_that_has_tls_it_says_what_to_install(
    postgres, back_up, restore, only_path, tmp_path
):
    _, url = postgres.new_database()
    run(url, DECK)
    only_path(tmp_path)

    with pytest.raises(SetupError, match=r"pg_dump \d+ or newer with TLS.*postgresql-client"):
        back_up(url)
    file = back_up(f"{url}?sslmode=disable")
    with pytest.raises(SetupError, match=r"psql with TLS.*postgresql-client"):
        restore(url, file)


def test_a_psql_too_old_for_the_script_says_what_to_install(
    postgres, back_up, restore, only_path, tmp_path
):
    _, url = postgres.new_database()
    run(url, DECK)
    file = back_up(url)
    (psql := tmp_path / "psql").write_text(OLD_PSQL)
    psql.chmod(0o755)
    only_path(tmp_path)
    with pytest.raises(SetupError, match=r"psql is too old.*postgresql-client"):
        restore(url, file)


def test_a_server_newer_than_the_bundled_programs_takes_the_machines(
    embedded, back_up, restore, only_path, monkeypatch, tmp_path
):
    newer = programs.bundled_clients()
    with using(embedded):
        run(embedded.url, DECK)
        monkeypatch.setattr(programs, "NEWEST", "16")
        only_path(tmp_path)
        with pytest.raises(SetupError, match=r"pg_dump 18 or newer.*postgresql-client-18"):
            back_up(embedded.url)

        only_path(newer)
        restore(embedded.url, back_up(embedded.url))


def test_a_backup_by_the_bundled_programs_is_restored_over_tls(
    postgres, back_up, restore, empty_database_url
):
    run(empty_database_url, DECK)
    restore(postgres.new_database()[1] + "?sslmode=require", back_up(empty_database_url))


@pytest.mark.parametrize("as_superuser", [False, True])
@pytest.mark.parametrize("in_backup", [False, True])
def test_a_restore_leaves_extensions_alone(postgres, back_up, restore, as_superuser, in_backup):
    install = """
        CREATE EXTENSION pg_stat_statements;
        CREATE SCHEMA extensions; CREATE EXTENSION pg_buffercache SCHEMA extensions;
        -- A table whose rows pg_dump saves, as PostGIS has.
        CREATE TABLE settings AS SELECT 1; ALTER EXTENSION pg_stat_statements ADD TABLE settings;
        UPDATE pg_extension SET extconfig = ARRAY['settings'::regclass::oid], extcondition = '{""}'
        WHERE extname = 'pg_stat_statements'
    """
    (source, _), (superuser, owner) = postgres.new_database(), postgres.new_database()
    run(source, f"{DECK}; {install if in_backup else ''}")
    run(superuser, install)
    run(
        owner,
        """
        CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE pair AS (a int, b int);
        CREATE TABLE newer (id int GENERATED ALWAYS AS IDENTITY, n serial, m mood)
            PARTITION BY HASH (n);
        CREATE VIEW shown AS TABLE newer; CREATE FUNCTION left_over(mood) RETURNS int RETURN 1
        """,
    )
    installed = run(owner, EXTENSIONS)

    assert restore(superuser if as_superuser else owner, back_up(source)) == []

    assert run(owner, EXTENSIONS) == installed
    assert run(superuser, "TABLE settings") == [(1,)]
    left = "SELECT to_regclass('newer'), to_regtype('pair'), to_regproc('left_over')"
    assert run(owner, left) == [(None, None, None)]


def test_a_missing_extension_is_installed_if_the_role_may_and_else_named(
    postgres, back_up, restore
):
    (source, _), (_, owner) = postgres.new_database(), postgres.new_database()
    run(source, f"{DECK}; CREATE EXTENSION pg_stat_statements; CREATE EXTENSION citext")
    run(source, "CREATE TABLE people (name citext)")

    assert restore(owner, back_up(source)) == ["pg_stat_statements"]
    assert [name for name, _ in run(owner, EXTENSIONS)] == ["citext"]
