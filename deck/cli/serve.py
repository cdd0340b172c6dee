"""Commands that run the web server."""

import os
import secrets

import click

from deck.cli.command import Command
from deck.data_dir import data_dir
from deck.listening import listen, site_url
from deck.startup import ready_site

_bind = click.option(
    "--bind", default="127.0.0.1:8000", show_default=True, metavar="HOST:PORT", help="Listen here."
)


@click.command(cls=Command)
@_bind
def serve(bind: str) -> None:
    """Run the dashboard and the API."""
    _limit_connections()
    with listen(bind) as listener, ready_site():
        from deck import accounts, server

        chosen = os.environ.get("DECK_PASSWORD")
        password = chosen or secrets.token_hex(10)
        created = accounts.create_first_admin(password)
        click.echo(f"Deck is at {site_url(listener)}")
        if created and chosen:
            click.echo(f"Sign in as {created} with the password in DECK_PASSWORD.")
        elif created:
            click.echo(f"Sign in as {created} with password {password} (shown only this once).")
        server.run(listener)


@click.command(cls=Command)
@_bind
def demo(bind: str) -> None:
    """Run Deck over real workers and a made-up load, apart from your own data."""
    folder = data_dir() / "demo"
    # Nothing meant for a real Deck applies: not its database, and not its webhook either.
    for name in list(os.environ):
        if name == "DATABASE_URL" or name.startswith("DECK_"):
            del os.environ[name]
    os.environ.update(
        DECK_DATA_DIR=str(folder), DECK_CONSUME_PAUSE_ENABLED="true", DECK_ENVIRONMENT="Demo"
    )
    worker_environment = dict(os.environ)
    _limit_connections()
    with listen(bind) as listener, ready_site():
        from deck import server
        from deck.demo import greeting, processes, scene

        keys = scene.set_up()
        with processes.running(worker_environment):
            click.echo(greeting.text(site_url(listener), keys))
            server.run(listener)


def _limit_connections() -> None:
    os.environ.setdefault("DECK_DATABASE_POOL_SIZE", "10")
