"""One PostgreSQL data folder and its server: create, start, stop."""

import fcntl
import hashlib
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil
import psycopg

from deck.data_dir import ensure_secret, make_folder, read_secret
from deck.errors import SetupError
from deck.postgres import log_writer
from deck.postgres.programs import NEWEST, server_account, server_program

PATIENCE_SECONDS = 120
_WAIT_FOR_BACKENDS_SECONDS = 30  # Those of a killed server take a moment to go.
_WAIT_FOR_LOG_SECONDS = 10
_DEFAULTS = {"listen_addresses": "", "max_connections": "300", "log_checkpoints": "off"}


class Cluster:
    """A server with no TCP port, reached by a private socket and a generated password.

    Constructing one touches nothing. Callers take turns: see `deck.postgres.sharing`.
    """

    def __init__(self, folder: Path, options: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self.data = folder / "postgres"
        self.log = folder / "postgres.log"
        self._password = folder / "postgres-password"
        self._options = {**_DEFAULTS, **(options or {})}
        self._child: subprocess.Popen[bytes] | None = None
        self._writer: subprocess.Popen[bytes] | None = None
        # A socket's path is limited to about 100 bytes, so it cannot live beside the data.
        # Not TMPDIR: every shell and service has to arrive at the same place.
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
        self.socket_folder = Path(f"/tmp/queue-deck-{os.geteuid()}-{digest}")

    @property
    def url(self) -> str:
        host = quote(str(self.socket_folder), safe="")
        return f"postgresql://deck:{read_secret(self._password)}@{host}:5432/postgres"

    def process(self) -> psutil.Process | None:
        """The running server. After a crash, the recorded id may be some other process's."""
        with suppress(OSError, ValueError, psutil.Error):
            recorded = (self.data / "postmaster.pid").read_text().partition("\n")[0]
            process = psutil.Process(int(recorded))
            if f"unix_socket_directories={self.socket_folder}" in process.cmdline():
                return process
        return None

    def start(self) -> None:
        """Return once the server accepts connections, creating and starting it as needed."""
        make_folder(self.folder)
        if not self.data.exists():
            self._create()
        self._require_ownership()
        self._make_socket_folder()
        began, launched = time.monotonic(), False
        while not self._accepts_connections():
            waited = time.monotonic() - began
            if launched:
                if self._child and self._child.poll() is not None:
                    raise self._failure("did not start")
            elif self.process() is None:
                launched = self._launch()
                if not launched and waited > _WAIT_FOR_BACKENDS_SECONDS:
                    raise SetupError(
                        f"Another server is using {self.data}, perhaps in another container. "
                        "To share a database between containers or machines, set DATABASE_URL."
                    )
            if waited > PATIENCE_SECONDS:
                raise self._failure(f"did not answer within {PATIENCE_SECONDS} seconds")
            time.sleep(0.05)

    def stop(self) -> None:
        if process := self.process():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGINT)  # PostgreSQL's "fast" shutdown.
            deadline = time.monotonic() + PATIENCE_SECONDS
            while self.process():
                if time.monotonic() > deadline:
                    raise self._failure("did not stop")
                time.sleep(0.02)
        if self._child:
            self._child.wait()
            self._child = None
            self._finish_log()
        shutil.rmtree(self.socket_folder, ignore_errors=True)

    def _create(self) -> None:
        # Built aside and then renamed, so an interrupted first start leaves nothing half made.
        draft = self.folder / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        _hand_over(draft)
        password, feed = os.pipe()
        os.write(feed, ensure_secret(self._password).encode())
        os.close(feed)
        if account := server_account():
            os.fchown(password, account.pw_uid, account.pw_gid)
        initdb = self._run(
            "initdb",
            draft,
            NEWEST,
            "--username=deck",
            "--auth=scram-sha-256",
            "--pwfile=/dev/stdin",
            "--encoding=UTF8",
            "--locale=C",
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
            "--no-instructions",
            *(["--no-sync"] if self._options.get("fsync") == "off" else []),
            stdin=password,
        )
        os.close(password)
        if initdb.wait():
            raise self._failure("could not be created")
        draft.rename(self.data)

    def _launch(self) -> bool:
        """False if some server still has the data open."""
        # The server and its backends inherit this lock. Unlike a process id, it is never stale,
        # and it is seen from another container that mounts the same folder.
        with (self.folder / "server.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            # PostgreSQL would refuse to start if the id in these had been reused.
            (self.data / "postmaster.pid").unlink(missing_ok=True)
            (self.socket_folder / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
            options = {**self._options, "unix_socket_directories": self.socket_folder}
            words = [word for name, value in options.items() for word in ("-c", f"{name}={value}")]
            version = (self.data / "PG_VERSION").read_text().strip()
            self._child = self._run("postgres", self.data, version, *words, stdin=lock.fileno())
        return True

    def _run(
        self, name: str, data: Path, version: str, *arguments: str, stdin: int = subprocess.DEVNULL
    ) -> subprocess.Popen[bytes]:
        identity: dict[str, Any] = {}
        path = str(data)
        if account := server_account():
            identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            # The account reaches its data as the working folder, so that no folder above it
            # has to be opened up.
            path = "/proc/self/cwd"
        self._finish_log()
        self.log.touch()
        self._writer = subprocess.Popen(
            [sys.executable, "-I", "-S", log_writer.__file__, self.log],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._writer.stdin
        with self._writer.stdin as log:
            return subprocess.Popen(
                [server_program(name, version), "-D", path, *arguments],
                cwd=data,
                env={"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"},
                stdin=stdin,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C reaches its users first; they then stop it.
                **identity,
            )

    def _finish_log(self) -> None:
        """Let the last words of a program that has ended reach the file."""
        if self._writer:
            with suppress(subprocess.TimeoutExpired):
                self._writer.wait(_WAIT_FOR_LOG_SECONDS)

    def _require_ownership(self) -> None:
        account = server_account()
        owner = self.data.stat().st_uid
        if owner != (account.pw_uid if account else os.geteuid()):
            raise SetupError(f"{self.data} belongs to user id {owner}. Run Deck as that user.")

    def _make_socket_folder(self) -> None:
        with suppress(FileExistsError):
            self.socket_folder.mkdir(mode=0o700)
        found = self.socket_folder.lstat()
        account = server_account()
        owners = {os.geteuid(), account.pw_uid} if account else {os.geteuid()}
        if not stat.S_ISDIR(found.st_mode) or found.st_uid not in owners or found.st_mode & 0o077:
            raise SetupError(
                f"{self.socket_folder} is not a private folder of yours, so the embedded "
                "database will not put its socket there. Remove it and start again."
            )
        _hand_over(self.socket_folder)

    def _accepts_connections(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=10).close()
        except psycopg.OperationalError as error:
            if "password" in str(error):
                raise self._failure(f"refused the password in {self._password}") from error
            return False
        return True

    def _failure(self, what: str) -> SetupError:
        self._finish_log()
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-8:])
        return SetupError(f"The embedded PostgreSQL {what}. The end of {self.log}:\n{tail}")


def _hand_over(folder: Path) -> None:
    if account := server_account():
        os.chown(folder, account.pw_uid, account.pw_gid, follow_symlinks=False)
