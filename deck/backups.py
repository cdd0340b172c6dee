"""Backup and restore, by PostgreSQL's own programs."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from deck import environment
from deck.errors import SetupError
from deck.postgres import clients, restoring
from deck.startup import connect

_A_DECK_TABLE = "dw_task_queue_pauses"
_OTHER_CLIENTS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND backend_type = 'client backend'
"""


def back_up(file: Path) -> None:
    """The file appears only when complete, and only its owner can read it."""
    if file.exists():
        raise SetupError(f"{file} already exists. Choose another name, or remove it first.")
    with connect() as connection:
        pg_dump = _Client("pg_dump", connection, connection.info.server_version // 10_000)
    try:
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            draft = Path(scratch, "backup")
            draft.touch(mode=0o600)
            pg_dump.run("--format=custom", f"--file={draft}")
            draft.rename(file)
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}.") from error


def restore(file: Path, confirm: Callable[[str, int], None]) -> list[str]:
    """Load the file in one transaction. `confirm` may raise to keep what the database holds.

    Returns the backup's extensions that the database lacks and this role cannot install.
    """
    file = file.resolve()
    pg_restore = clients.newest("pg_restore")  # It reads every older format, and never connects.
    contents = _run(pg_restore, "--list", str(file))
    if _A_DECK_TABLE not in contents:
        raise SetupError(f"{file} is not a backup of Deck's database.")
    with connect() as connection:
        psql, database = _Client("psql", connection), connection.info.dbname
        [(others,)] = connection.execute(_OTHER_CLIENTS).fetchall()
        plan = restoring.plan(connection, contents)
    if others:
        raise SetupError(
            f"Database {database} is in use ({others} other connections). "
            "Stop Deck's web and worker processes, then restore."
        )
    if plan.tables:
        confirm(database, plan.tables)
    with tempfile.TemporaryDirectory() as scratch:
        script = _as_script(pg_restore, file, plan, Path(scratch))
        options = ["--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        psql.run(*options, f"--file={script}")
    return plan.missing_extensions


def _as_script(pg_restore: Path, file: Path, plan: restoring.Plan, scratch: Path) -> Path:
    """Unpacked whole before any of it runs, so that a damaged file changes nothing."""
    entries, unpacked, script = scratch / "list", scratch / "unpacked.sql", scratch / "script.sql"
    entries.write_text(plan.entries)
    options = ["--clean", "--if-exists", "--no-owner", "--no-privileges", f"--use-list={entries}"]
    _run(pg_restore, *options, f"--file={unpacked}", str(file))
    with unpacked.open("rb") as source, script.open("wb") as target:
        target.write(plan.clearing.encode())
        for line in source:
            if line == b"SET transaction_timeout = 0;\n":  # Unknown to servers before 17.
                break
            target.write(line)
        shutil.copyfileobj(source, target)
    return script


class _Client:
    """A program that connects as Deck's own connection did, and never with less encryption."""

    def __init__(self, name: str, like: psycopg.Connection[Any], version: int = 0) -> None:
        tls = like.pgconn.ssl_in_use
        self._program = clients.for_server(name, version=version, tls=tls)
        self._target = conninfo_to_dict(environment.database_url())
        # The other modes would go on in the clear if TLS failed.
        if tls and not like.info.get_parameters().get("sslmode", "").startswith("verify"):
            self._target["sslmode"] = "require"

    def run(self, *arguments: str) -> None:
        target = dict(self._target)
        # In the environment, because any local user can read a command line.
        secret = {"PGPASSWORD": str(target.pop("password"))} if "password" in target else {}
        database = f"--dbname={make_conninfo('', **target)}"
        _run(self._program, "--no-password", database, *arguments, env=os.environ | secret)


def _run(program: Path, *arguments: str, env: dict[str, str] | None = None) -> str:
    done = subprocess.run([program, *arguments], env=env, capture_output=True, errors="replace")
    if done.returncode and program.name == "psql" and "\\restrict" in done.stderr:
        # Since August 2025, pg_restore begins its scripts with that command.
        raise SetupError(f"This machine's psql is too old for the backup. {clients.advice()}")
    if done.returncode:
        raise SetupError(f"{program.name} failed, and nothing was changed.\n{done.stderr.strip()}")
    return done.stdout
