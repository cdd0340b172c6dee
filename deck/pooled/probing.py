"""A frozen database closes no socket, so a request would wait on it for ever."""

import time
from collections.abc import Generator
from typing import Any

import psycopg

SILENCE_SECONDS = 2
PROBE_SECONDS = 5


class NotAnswering(psycopg.OperationalError):
    pass


class ProbingConnection(psycopg.Connection[Any]):
    """Lets a query take any time, for as long as the server also answers new connections."""

    def wait(self, gen: Generator[Any, Any, Any], *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._watch(gen), *args, **kwargs)

    def _watch(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes this ten times a second, with nothing if the socket is not ready."""
        heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > SILENCE_SECONDS:
                    self._require_life()
                    heard = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value

    def _require_life(self) -> None:
        try:
            psycopg.connect(self.info.dsn, connect_timeout=PROBE_SECONDS).close()
        except psycopg.errors.ConnectionTimeout:
            self.pgconn.finish()
            raise NotAnswering("The database has stopped answering.") from None
        except psycopg.OperationalError:
            pass  # The probe has no password, and a refusal is a sign of life too.
