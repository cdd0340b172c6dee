import os
import signal
import stat

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from deck.errors import SetupError
from deck.postgres.cluster import Cluster
from deck.postgres.sharing import using
from tests.support import wait_until
from tests.support.processes import is_gone

pytestmark = pytest.mark.lengthy

HOLD = """
import time
from deck.startup import running_database
with running_database():
    print("holding")
    time.sleep(600)
"""


def ask(cluster, sql):
    with psycopg.connect(cluster.url) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchone()[0] if cursor.description else None


def test_it_is_durable_and_closed_to_other_users(embedded, tmp_path):
    mode_before = tmp_path.stat().st_mode

    with using(embedded):
        assert ask(embedded, "SHOW fsync") == ask(embedded, "SHOW synchronous_commit") == "on"
        assert ask(embedded, "SHOW listen_addresses") == ""
        assert embedded.process().uids().real != 0
        for path in (
            embedded.folder,
            embedded.socket_folder,
            embedded.folder / "postgres-password",
        ):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(make_conninfo(embedded.url, password="wrong"))

    assert tmp_path.stat().st_mode == mode_before
    assert not embedded.socket_folder.exists()


def test_commands_that_start_together_share_it_and_the_last_one_out_stops_it(embedded, spawn):
    first, second = (spawn("python", "-c", HOLD, env=embedded.env) for _ in range(2))
    first.wait_for_output("holding")
    second.wait_for_output("holding")

    first.terminate()
    first.wait(60)
    assert ask(embedded, "SELECT 1") == 1

    second.send_signal(signal.SIGHUP)
    second.wait(60)
    assert embedded.process() is None


def test_a_start_after_kill_9_keeps_the_data_even_if_the_process_id_was_reused(embedded, spawn):
    holder = spawn("python", "-c", HOLD, env=embedded.env)
    holder.wait_for_output("holding")
    ask(embedded, "CREATE TABLE kept AS SELECT 42 AS answer")
    holder.kill_all()
    wait_until(lambda: embedded.process() is None)
    record = embedded.data / "postmaster.pid"
    record.write_text(f"{os.getpid()}\n" + record.read_text().partition("\n")[2])

    with using(embedded):
        assert ask(embedded, "SELECT answer FROM kept") == 42


def test_a_server_left_by_a_killed_command_is_taken_over_and_then_stopped(embedded, spawn):
    holder = spawn("python", "-c", HOLD, env=embedded.env)
    holder.wait_for_output("holding")
    holder.kill()
    holder.wait()
    left = embedded.process()

    with using(embedded):
        assert embedded.process() == left

    wait_until(lambda: is_gone(left))


def test_a_socket_folder_that_others_can_enter_is_refused(embedded):
    embedded.socket_folder.mkdir()
    embedded.socket_folder.chmod(0o755)

    with pytest.raises(SetupError, match="not a private folder"):
        embedded.start()


def test_a_data_folder_that_cannot_be_made_names_the_setting(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(SetupError, match="DECK_DATA_DIR"):
        Cluster(tmp_path / "file").start()


def test_a_second_server_never_starts_on_data_that_is_in_use(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr("deck.postgres.cluster._WAIT_FOR_BACKENDS_SECONDS", 0)
    embedded.start()
    # Under another path, as in another container, the first server's socket is out of sight.
    (tmp_path / "mounted").symlink_to(embedded.folder)

    with pytest.raises(SetupError, match="Another server"), using(Cluster(tmp_path / "mounted")):
        pass

    assert embedded.process()
    assert ask(embedded, "SELECT 1") == 1


def test_a_server_that_cannot_start_shows_its_log(tmp_path):
    cluster = Cluster(tmp_path, {"no_such_option": "on", "fsync": "off"})

    with pytest.raises(SetupError, match="no_such_option"), using(cluster):
        pass


def test_its_log_keeps_only_its_newest_lines(embedded):
    with using(embedded):
        ask(embedded, "DO $$ BEGIN RAISE LOG 'the first line'; END $$")
        for _ in range(25):
            ask(embedded, "DO $$ BEGIN RAISE LOG '%', repeat('x', 1024 * 1024); END $$")

    logs = b"".join(path.read_bytes() for path in embedded.folder.glob("postgres.log*"))
    assert 4 * 1024 * 1024 < len(logs) <= 10 * 1024 * 1024
    assert b"the first line" not in logs
    assert embedded.log.read_text().endswith("database system is shut down\n")
