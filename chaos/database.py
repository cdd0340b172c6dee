"""The run's own PostgreSQL, reached with plain SQL."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psycopg

from chaos.waiting import Stuck, wait_for
from deck.postgres.cluster import Cluster

# The text to take out of each function that has the safeguard.
SAFEGUARDS = {
    "lock": {"deck_claim": r"PERFORM deck_lock\(.*?\);"},
    "group-check": {"deck_choose": r"(?s)IF any_limited THEN.*?END IF;"},
    "task-limits": {
        "deck_claim": r"SELECT \* INTO chosen, narrow FROM deck_keep_to_task_limits.*?;"
    },
    "attempt-check": {
        "deck_finish": r"AND j\.attempt = r\.attempt",
        "deck_move_to_history": r"AND j\.attempt = attempts\[.*?\]",
    },
}


class Database:
    def __init__(self, folder: Path) -> None:
        self.cluster = Cluster(folder / "database", {"fsync": "on", "track_commit_timestamp": "on"})

    def rows(self, sql: str, *params: object) -> list[Any]:
        """Waits out an outage."""

        def attempt() -> list[list[Any]] | None:
            try:
                with psycopg.connect(self.cluster.url, autocommit=True) as connection:
                    cursor = connection.execute(sql, params or None)
                    return [cursor.fetchall() if cursor.description else []]
            except psycopg.OperationalError:
                return None

        return wait_for("the database to answer", attempt)[0]

    def prepare(self, without: Iterable[str]) -> None:
        self.rows(Path(__file__).with_name("witness.sql").read_text())
        for safeguard in without:
            for function, pattern in SAFEGUARDS[safeguard].items():
                [(source,)] = self.rows("SELECT pg_get_functiondef(%s::regproc)", function)
                weakened, removed = re.subn(pattern, "", source)
                if not removed:
                    raise Stuck(f"Cannot find the {safeguard} in {function}.")
                self.rows(weakened)
