import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
from django.db import connection

from tests.support import free_port, require_program, wait_until


@pytest.fixture
def pgbouncer_url(spawn):
    """The test database through PgBouncer in transaction mode, where LISTEN hears nothing."""
    program, port = require_program("pgbouncer"), free_port()
    connection.ensure_connection()
    server = connection.connection.info
    folder = Path(tempfile.mkdtemp(prefix="deck-pgbouncer-"))
    folder.chmod(0o755)
    password = f"password={server.password}" if server.password else ""
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\ndeck = host={server.host} port={server.port} dbname={server.dbname}"
        f" user={server.user} {password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n"
        # Wipes session state after every transaction, so that relying on any fails at once.
        "server_reset_query_always = 1\n"
    )
    # PgBouncer refuses root, and must be able to reach the server's private socket.
    owner = Path(server.host).owner() if server.host.startswith("/") else "nobody"
    spawn(program, *(["--user", owner] if os.geteuid() == 0 else []), folder / "pgbouncer.ini")
    url = f"postgresql://deck@127.0.0.1:{port}/deck"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url, connect_timeout=5) as client:
            return client.execute("SELECT true").fetchone()

    wait_until(answers)
    yield url
    shutil.rmtree(folder)
