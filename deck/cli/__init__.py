"""The `deck` command.

Commands import inside their bodies: models need Django loaded, and `--help` needs none of it.
"""

import os

import click

from deck.cli.database import backup, database_url, migrate, restore
from deck.cli.manage import manage, token, worker
from deck.cli.serve import demo, serve
from deck.cli.users import user
from queues import __version__


@click.group(
    commands=[backup, database_url, demo, manage, migrate, restore, serve, token, user, worker]
)
@click.version_option(__version__)
def main() -> None:
    """Pause, throttle and resume background work without a deploy.

    Commands use the database in DATABASE_URL, or else an embedded PostgreSQL in DECK_DATA_DIR.
    """
    # A value left in the shell belongs to some other project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "deck.settings"
