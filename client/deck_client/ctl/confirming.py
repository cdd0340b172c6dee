"""Asking before a change. Questions go to stderr, so that they show when stdout is captured."""

import sys
from collections.abc import Iterable

import click

from deck_client.ctl.wording import printable

DECLINED, INTERRUPTED = 6, 130

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask. Scripts need this.")


def has_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def require_terminal() -> None:
    if not has_terminal():
        raise click.UsageError("There is no terminal to ask on, so nothing was done. Add --yes.")


def tell(lines: Iterable[str]) -> None:
    click.echo("\n".join(map(printable, lines)), err=True)


def ask(question: str, typed_name: str | None = None) -> None:
    """Returns only if the person agrees. What cannot be undone takes a typed name."""
    try:
        if typed_name is None:
            agreed = click.confirm(printable(question), err=True)
        else:
            prompt = printable(f"{question} Type {typed_name} to confirm")
            typed = click.prompt(prompt, default="", show_default=False, err=True)
            agreed = typed.split() in (typed_name.split(), printable(typed_name).split())
    except click.Abort:
        tell(["", "Interrupted. Nothing was changed."])
        raise SystemExit(INTERRUPTED) from None
    if not agreed:
        tell(["Not confirmed. Nothing was changed."])
        raise SystemExit(DECLINED)
