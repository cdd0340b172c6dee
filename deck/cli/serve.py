"""Commands that run the web server."""

import io
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import click
from django.core.management import call_command

from deck import environment
from deck.cli.command import Command
from deck.data_dir import data_dir
from deck.listening import USE_A_PROXY, listen, site_url
from deck.startup import ready_site

_ONLY_FOR_A_REAL_DECK = ("DATABASE_URL", "DECK_PUBLIC_URL", "DECK_SECRET_KEY", "DECK_WEBHOOK_URL")
_USE_A_TUNNEL = "To see the demo from another machine, forward its port with `ssh -L`."

_bind = click.option(
    "--bind", default="127.0.0.1:8000", show_default=True, metavar="HOST:PORT", help="Listen here."
)


@click.command(cls=Command)
@_bind
def serve(bind: str) -> None:
    """Run the dashboard and the API."""
    with _checked_site(bind) as listener:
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
    for name in _ONLY_FOR_A_REAL_DECK:
        os.environ.pop(name, None)
    os.environ.update(
        DECK_DATA_DIR=str(folder), DECK_CONSUME_PAUSE_ENABLED="true", DECK_ENVIRONMENT="Demo"
    )
    worker_environment = dict(os.environ)
    with _checked_site(bind, _USE_A_TUNNEL) as listener:
        from deck import server
        from deck.demo import greeting, processes, scene

        keys = scene.set_up()
        with processes.running(worker_environment):
            click.echo(greeting.text(site_url(listener), keys))
            server.run(listener)


@contextmanager
def _checked_site(bind: str, beyond_loopback: str = USE_A_PROXY) -> Iterator[socket.socket]:
    """The port comes first: it is the likeliest thing to fail, and leaves nothing to undo."""
    os.environ["DECK_DATABASE_POOL_SIZE"] = str(environment.count("DECK_DATABASE_POOL_SIZE", 10))
    with listen(bind, beyond_loopback) as listener, ready_site():
        call_command("check", stdout=io.StringIO())
        yield listener
