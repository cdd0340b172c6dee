"""Sets the scene, and clears it away however the run ends."""

import logging
import os
import secrets
import signal
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from chaos import plan
from chaos.collecting import collect
from chaos.database import Database
from chaos.records import Evidence
from deck.startup import ready_site

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(folder: Path, seed: int, jobs: int, without: Iterable[str]) -> Evidence:
    database = Database(folder)
    with ExitStack() as stack:
        stack.callback(database.cluster.stop)
        database.cluster.start()
        _set_environment(folder, database.cluster.url)
        stack.enter_context(ready_site())
        logging.disable(logging.WARNING)  # This process meets the outages too.
        database.prepare(without)

        from chaos.storm import Storm  # Needs Django loaded.

        storm = Storm(database, seed, jobs)
        try:
            storm.blow()
        finally:
            for number in INTERRUPTS:  # A second Ctrl-C must not leave anything behind.
                signal.signal(number, signal.SIG_IGN)
            storm.close()
        collect(storm.evidence, database, folder)
    return storm.evidence


def _set_environment(folder: Path, database_url: str) -> None:
    """What was exported for a real Deck or broker, such as a webhook, must not reach this run."""
    for name in [name for name in os.environ if name.startswith(("DECK_", "CELERY_", "RQ_"))]:
        del os.environ[name]
    os.environ.update(
        CHAOS_FOLDER=str(folder),
        DATABASE_URL=database_url,
        DECK_DATA_DIR=str(folder / "data"),
        DECK_SECRET_KEY=secrets.token_hex(32),
        DECK_ZOMBIE_TIMEOUT=str(plan.ZOMBIE_TIMEOUT),
        DJANGO_SETTINGS_MODULE="deck.settings",
        no_proxy="*",
    )
