import os

import click

from deck.cli.command import Command


@click.group()
def user() -> None:
    """Add people. Change or remove them in the admin."""


@user.command(cls=Command)
@click.argument("name")
@click.option(
    "--role",
    required=True,
    type=click.Choice(["viewer", "operator", "admin"], case_sensitive=False),
)
@click.option(
    "--namespace",
    "namespaces",
    multiple=True,
    metavar="NAME",
    help="Allow only this namespace. May be repeated.",
)
def create(name: str, role: str, namespaces: tuple[str, ...]) -> None:
    """Add a person. The password comes from DECK_PASSWORD, or a prompt."""
    from deck.startup import ready_site

    with ready_site():
        from django.conf import settings

        from deck.site import accounts
        from queues.access import Role
        from queues.controls.access import access_of
        from queues.db.targets import namespace_exists

        person = accounts.new_user(name)
        password = os.environ.get("DECK_PASSWORD") or click.prompt(
            "Password", hide_input=True, confirmation_prompt=True
        )
        accounts.save_new_user(person, password, Role(role), namespaces)
        bound = access_of(person)["namespaces"]
        for missing in (one for one in bound if not namespace_exists(one)):
            click.echo(f"There is no namespace {missing} yet: they need it to exist.", err=True)
        if not settings.PASSWORD_SIGN_IN:
            click.echo("They can sign in only where DECK_PASSWORD_SIGN_IN is on.", err=True)
    where = ", ".join(bound) or "every namespace"
    click.echo(f"Created {person.username}: {role} in {where}.")
