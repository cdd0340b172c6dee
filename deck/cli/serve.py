"""Commands that run the web server."""

import io
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from deck.cli.command import Command

_ONLY_FOR_A_REAL_DECK = ("DATABASE_URL", "DECK_PUBLIC_URL", "DECK_SECRET_KEY", "DECK_WEBHOOK_URL")
_USE_A_TUNNEL = "To see the demo from another machine, forward its port with `ssh -L`."

_bind = click.option(
    "--bind", default="127.0.0.1:8000", show_default=True, metavar="HOST:PORT", help="Listen here."
)


@click.command(cls=Command)
@_bind
def serve(bind: str) -> None:
    """Run the dashboard and the API."""
    from deck.server.listening import listen, site_url

    with listen(bind) as listener, _web_site(upgrade=False):
        from django.conf import settings

        from deck.server import web
        from deck.site import accounts, sessions

        if not settings.PASSWORD_SIGN_IN:
            sessions.end_password_sessions()
        chosen = os.environ.get("DECK_PASSWORD")
        password = chosen or secrets.token_hex(10)
        created = accounts.create_first_admin(password)
        click.echo(f"Deck is at {site_url(listener)}")
        if created and chosen:
            click.echo(f"Sign in as {created} with the password in DECK_PASSWORD.")
        elif created:
            click.echo(f"Sign in as {created} with password {password} (shown only this once).")
        web.run(listener)


@click.command(cls=Command)
@_bind
def demo(bind: str) -> None:
    """Run Deck over real workers and a made-up load, apart from your own data."""
    from deck.data_dir import data_dir
    from deck.server.listening import listen, site_url
    from deck.site.sign_on import config as sign_on

    folder = data_dir() / "demo"
    for name in (*_ONLY_FOR_A_REAL_DECK, *sign_on.NAMES):
        os.environ.pop(name, None)
    os.environ.update(
        DECK_DATA_DIR=str(folder), DECK_CONSUME_PAUSE_ENABLED="true", DECK_ENVIRONMENT="Demo"
    )
    os.environ.setdefault("DECK_LOG_LEVEL", "WARNING")  # Keeps the sign-ins on the screen.
    worker_environment = dict(os.environ)
    with listen(bind, _USE_A_TUNNEL) as listener, _web_site(upgrade=True):
        from deck.demo import greeting, processes, scene
        from deck.server import web

        keys = scene.set_up()
        with processes.running(worker_environment):
            click.echo(greeting.text(site_url(listener), keys))
            web.run(listener)


@contextmanager
def _web_site(*, upgrade: bool) -> Iterator[None]:
    from django.core.management import call_command

    from deck import environment
    from deck.startup import ready_site

    if sys.platform == "darwin":
        # There, libpq's search for Kerberos credentials can crash a forked web process.
        os.environ.setdefault("PGGSSENCMODE", "disable")
    os.environ["DECK_DATABASE_POOL_SIZE"] = str(environment.count("DECK_DATABASE_POOL_SIZE", 10))
    with ready_site(upgrade=upgrade):
        call_command("check", stdout=io.StringIO())
        yield
