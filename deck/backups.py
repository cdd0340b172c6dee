"""Backup and restore, by PostgreSQL's own programs."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from deck import environment
from deck.errors import SetupError
from deck.postgres.programs import client_program
from deck.startup import connect

_A_DECK_TABLE = "dw_task_queue_pauses"
_TABLES_AND_OTHER_CLIENTS = """
    SELECT (SELECT count(*) FROM pg_tables
            WHERE schemaname NOT IN ('pg_catalog', 'information_schema')),
           (SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()
              AND backend_type = 'client backend')
"""


def back_up(file: Path) -> None:
    """The file appears only when complete, and only its owner can read it."""
    if file.exists():
        raise SetupError(f"{file} already exists. Choose another name, or remove it first.")
    connect().close()
    try:
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            draft = Path(scratch, "backup")
            draft.touch(mode=0o600)
            _run_on_database("pg_dump", "--format=custom", f"--file={draft}")
            draft.rename(file)
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}.") from error


def restore(file: Path, confirm: Callable[[str, int], None]) -> None:
    """Load the file in one transaction. `confirm` may raise to keep what the database holds."""
    file = file.resolve()
    if _A_DECK_TABLE not in _run("pg_restore", "--list", str(file)):
        raise SetupError(f"{file} is not a backup of Deck's database.")
    with connect() as connection:
        [(tables, others)] = connection.execute(_TABLES_AND_OTHER_CLIENTS).fetchall()
        database = connection.info.dbname
    if others:
        raise SetupError(
            f"Database {database} is in use ({others} other connections). "
            "Stop Deck's web and worker processes, then restore."
        )
    if tables:
        confirm(database, tables)
    with tempfile.TemporaryDirectory() as scratch:
        script = _as_script(file, Path(scratch))
        # A newer Deck's tables are not in the backup, so its own DROPs would leave them behind.
        clear = ["--command=DROP SCHEMA public CASCADE; CREATE SCHEMA public"] if tables else []
        options = ["--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        _run_on_database("psql", *options, *clear, f"--file={script}")


def _as_script(file: Path, scratch: Path) -> Path:
    """Unpacked whole before any of it runs, so that a damaged file changes nothing."""
    unpacked, script = scratch / "unpacked.sql", scratch / "script.sql"
    options = ["--clean", "--if-exists", "--no-owner", "--no-privileges"]
    _run("pg_restore", *options, f"--file={unpacked}", str(file))
    with unpacked.open("rb") as source, script.open("wb") as target:
        for line in source:
            if line == b"SET transaction_timeout = 0;\n":  # Unknown to servers before 17.
                break
            target.write(line)
        shutil.copyfileobj(source, target)
    return script


def _run_on_database(program: str, *arguments: str) -> None:
    target = conninfo_to_dict(environment.database_url())
    # In the environment, because any local user can read a command line.
    secret = {"PGPASSWORD": str(target.pop("password"))} if "password" in target else {}
    conninfo = make_conninfo("", **target)
    _run(program, "--no-password", f"--dbname={conninfo}", *arguments, env=os.environ | secret)


def _run(program: str, *arguments: str, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        [client_program(program), *arguments], env=env, capture_output=True, errors="replace"
    )
    if done.returncode:
        raise SetupError(f"{program} failed, and nothing was changed.\n{done.stderr.strip()}")
    return done.stdout
