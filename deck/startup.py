"""What every command does first: reach the database, load Django, set up the tables."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import django
import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction

from deck import environment
from deck.data_dir import data_dir, ensure_secret
from deck.errors import SetupError
from deck.postgres.sharing import using
from queues.db.connections import use_own_connection

_SETUP_LOCK = int.from_bytes(b"deckinit")


@contextmanager
def running_database() -> Iterator[None]:
    """Inside this block the embedded database runs, unless DATABASE_URL names another."""
    with ExitStack() as stack:
        # By default these end Python without unwinding, which would leave the database running.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda number, _: sys.exit(128 + number))
        if cluster := environment.embedded_cluster():
            stack.enter_context(using(cluster))
        yield


@contextmanager
def running_site() -> Iterator[None]:
    """The database, and Django loaded with a secret key.

    This thread stays out of the pool, which would start threads. Even one that has been joined may
    still have a lock of OpenSSL's, and a web process forked at that moment could never connect.
    """
    with running_database():
        if not environment.text("DECK_SECRET_KEY"):
            ensure_secret(data_dir() / "secret-key")
        _load_django()
        use_own_connection()
        try:
            yield
        finally:
            disconnect()


@contextmanager
def supervising() -> Iterator[None]:
    """For a worker's supervisor, which needs only Deck's tables. Its children load the site."""
    with running_database():
        settings.INSTALLED_APPS = ["queues", "django.contrib.auth", "django.contrib.contenttypes"]
        _load_django()
        yield


def _load_django() -> None:
    """What this builds lasts as long as the process, so the collector need never walk it."""
    gc.disable()
    try:
        django.setup()
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def ready_site(*, upgrade: bool = False) -> Iterator[None]:
    """The site with current tables. An empty database is set up; an older one is refused,
    unless its data matters so little that `upgrade` may go ahead with no backup.
    """
    with running_site():
        from queues.db import schema

        with setup_lock():
            if schema.status() in (("empty", "older") if upgrade else ("empty",)):
                # All or nothing: half a set-up would be taken for an older schema next time.
                with transaction.atomic():
                    call_command("migrate", verbosity=0, interactive=False)
            schema.require_current()
        yield


@contextmanager
def setup_lock() -> Iterator[None]:
    """One process at a time sets up a database, on whichever node."""
    # Taken by a transaction on a connection of its own, so that it works through PgBouncer.
    with connect() as own:
        own.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        own.execute("SELECT pg_advisory_xact_lock(%s)", [_SETUP_LOCK])
        yield


def connect() -> psycopg.Connection[Any]:
    """A connection outside Django's pool, whose failure would not say why."""
    url = environment.database_url()
    environment.database_settings(url)
    try:
        return psycopg.connect(url, connect_timeout=30, prepare_threshold=None)
    except psycopg.OperationalError as error:
        raise SetupError(f"Cannot reach the database. Check DATABASE_URL.\n{error}") from error


def disconnect() -> None:
    """Close this process's connections: before a fork, and before the database stops."""
    connection.close()
    connections.create_connection(DEFAULT_DB_ALIAS).close_pool()  # type: ignore[attr-defined]


def make_current_folder_importable() -> None:
    # Last, so that a stray `queues.py` or `email.py` there cannot replace an installed package.
    sys.path.append(os.getcwd())
