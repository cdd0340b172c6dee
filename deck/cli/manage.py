"""Commands that hand their arguments to a Django management command."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import click

from deck.cli.command import Command

_FORWARD = {"ignore_unknown_options": True, "help_option_names": []}
_arguments = click.argument("arguments", nargs=-1, type=click.UNPROCESSED)


@click.command(cls=Command, context_settings=_FORWARD)
@_arguments
def worker(arguments: tuple[str, ...]) -> None:
    """Run Django tasks from Deck's queues."""
    from deck.startup import ready_site, supervising
    from queues.conf import CHILD_VARIABLE

    site = ready_site if CHILD_VARIABLE in os.environ else supervising
    # The checks are for host projects, and would load every page and route into the worker.
    _run_own(site, "worker", "--skip-checks", *arguments)


@click.command(cls=Command, context_settings=_FORWARD)
@_arguments
def token(arguments: tuple[str, ...]) -> None:
    """Create, list and revoke API tokens."""
    from deck.startup import ready_site

    _run_own(ready_site, "token", *arguments)


@click.command(cls=Command, context_settings=_FORWARD)
@_arguments
def manage(arguments: tuple[str, ...]) -> None:
    """Run any Django management command, as manage.py does."""
    from django.core.management import execute_from_command_line

    from deck.startup import make_current_folder_importable, running_site

    make_current_folder_importable()
    with nullcontext() if _only_help(arguments) else running_site():
        execute_from_command_line(["deck manage", *arguments])


def _run_own(site: Callable[[], AbstractContextManager[None]], name: str, *arguments: str) -> None:
    """Runs the management command `deck_NAME`, which then calls itself `deck NAME`."""
    import django
    from django.core.management import load_command_class

    from deck.startup import make_current_folder_importable

    make_current_folder_importable()
    with nullcontext() if _only_help((name, *arguments)) else site():
        django.setup()
        load_command_class("queues", f"deck_{name}").run_from_argv(["deck", name, *arguments])


def _only_help(arguments: tuple[str, ...]) -> bool:
    return not arguments or arguments[0] == "help" or bool({"-h", "--help"} & set(arguments))
