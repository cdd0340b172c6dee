"""Commands that hand their arguments to a Django management command."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import click
from django.core.management import execute_from_command_line

from deck.cli.command import Command
from deck.startup import make_current_folder_importable, ready_site, running_site

_FORWARD = {"ignore_unknown_options": True, "help_option_names": []}
_arguments = click.argument("arguments", nargs=-1, type=click.UNPROCESSED)


@click.command(cls=Command, context_settings=_FORWARD)
@_arguments
def worker(arguments: tuple[str, ...]) -> None:
    """Run Django tasks from Deck's queues."""
    # The checks are for host projects, and would load every page and route into the worker.
    _forward(ready_site, "deck_worker", "--skip-checks", *arguments)


@click.command(cls=Command, context_settings=_FORWARD)
@_arguments
def token(arguments: tuple[str, ...]) -> None:
    """Create, list and revoke API tokens."""
    _forward(ready_site, "deck_token", *arguments)


@click.command(cls=Command, context_settings=_FORWARD)
@_arguments
def manage(arguments: tuple[str, ...]) -> None:
    """Run any Django management command, as manage.py does."""
    _forward(running_site, *arguments)


def _forward(site: Callable[[], AbstractContextManager[None]], *arguments: str) -> None:
    make_current_folder_importable()
    only_help = not arguments or arguments[0] == "help" or {"-h", "--help"} & set(arguments)
    with nullcontext() if only_help else site():
        execute_from_command_line(["deck manage", *arguments])
