"""gunicorn, run inside the `deck` process."""

import asyncio
import resource
import signal
import socket
from typing import Any

from django.conf import settings
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger
from gunicorn.workers import gasgi

from deck import environment
from deck.asgi import application
from deck.errors import SetupError
from deck.pooled.probing import ProbingConnection
from deck.postgres.sharing import restart_if_dead
from deck.server import request_limits
from deck.server.listening import local_host
from deck.startup import disconnect
from queues import sweeper
from queues.asgi import Receive, Scope, Send, end_long_polls
from queues.logs import Events
from queues.sweep import steps

log = Events(__name__)

GRACE_SECONDS = 20


def run(listener: socket.socket) -> None:
    """Serve until told to stop. Every forked web process also leaves here, by SystemExit."""
    settings.ALLOWED_HOSTS.append(local_host(listener))
    disconnect()
    _allow_a_socket_per_long_poll()
    # Only here: a person wants an answer, but a task does better to wait for the database.
    settings.DATABASES["default"]["OPTIONS"]["pool"]["connection_class"] = ProbingConnection
    options = {
        "workers": environment.count("DECK_WEB_PROCESSES", 2),
        "bind": f"fd://{listener.detach()}",
        "worker_class": _WebProcess,
        "logger_class": _SiteLogger,
        "worker_connections": 10_000,  # A long poll costs a socket and nothing else.
        "graceful_timeout": GRACE_SECONDS,
        "keepalive": 75,  # Longer than proxies keep theirs, or they reuse one as it closes.
        "control_socket_disable": True,
    }
    _Supervisor(_Application(options)).run()


def _allow_a_socket_per_long_poll() -> None:
    """The usual soft limit is 1,024 open files, and past it pages would not load either."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else min(10_240, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return application


class _Supervisor(Arbiter):  # type: ignore[misc]
    def __init__(self, app: _Application) -> None:
        super().__init__(app)
        self._cluster = environment.embedded_cluster()
        self._under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN

    def manage_workers(self) -> None:
        """Called every second. Nobody else would restart an embedded database that crashed."""
        super().manage_workers()
        if self._cluster:
            try:
                restart_if_dead(self._cluster)
            except SetupError as error:
                log.error("embedded_database_down", error=str(error))

    def handle_hup(self) -> None:
        """The terminal has closed. gunicorn would reload, and run on unseen."""
        if not self._under_nohup:
            self.handle_term()


class _WebProcess(gasgi.ASGIWorker):  # type: ignore[misc]
    open_requests = 0

    def run(self) -> None:
        self.asgi = self._counted
        gasgi.ASGIProtocol = request_limits.HeaderDeadline  # gunicorn has no setting for it.
        steps.STEPS.insert(0, steps.SERVING)
        sweeper.start()
        super().run()
        sweeper.stop()

    async def _counted(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await application(scope, receive, send)
        self.open_requests += 1
        try:
            return await request_limits.serve(application, scope, receive, send)
        finally:
            self.open_requests -= 1

    async def _shutdown(self) -> None:
        """Wait only for requests at work. gunicorn waits for long polls and idle sockets too."""
        end_long_polls()
        closing = asyncio.ensure_future(super()._shutdown())
        while not closing.done():
            await asyncio.wait([closing], timeout=0.1)
            if not self.open_requests:
                self._quick_shutdown = True


class _SiteLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's own lines through the site's logging, in its format."""

    def setup(self, cfg: Any) -> None:
        level = self.error_log.level
        super().setup(cfg)
        self.error_log.setLevel(level)
        self.error_log.handlers.clear()
        self.error_log.propagate = True
