"""Commands on the database as a whole."""

from pathlib import Path

import click

from deck.cli.command import Command


@click.command("database-url", cls=Command)
def database_url() -> None:
    """Print the database's URL, for your own project."""
    from deck import environment
    from deck.startup import ready_site

    cluster = environment.embedded_cluster()
    if cluster and not cluster.data.exists():
        with ready_site():
            pass
    click.echo(environment.database_url())
    if cluster and not cluster.process():
        click.echo("The embedded database is stopped. It runs while `deck serve` does.", err=True)


@click.command(cls=Command)
def migrate() -> None:
    """Upgrade the database to this version of Deck. Back it up first."""
    from django.core.management import call_command

    from deck.startup import running_site, setup_lock

    with running_site(), setup_lock():
        from queues.db import schema

        if schema.status() != "newer":
            call_command("migrate", interactive=False)
        schema.require_current()


@click.command(cls=Command)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Write the whole database to a new FILE. Deck may keep running."""
    from deck import backups, environment
    from deck.startup import running_database

    cluster = environment.embedded_cluster()
    if cluster and not cluster.data.exists():
        raise click.ClickException(
            f"There is no database in {cluster.folder}. Set DECK_DATA_DIR or DATABASE_URL."
        )
    with running_database():
        backups.back_up(file)
    click.echo(f"Backed up to {file}.")


@click.command(cls=Command)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--yes", is_flag=True, help="Replace what the database holds without asking.")
def restore(file: Path, yes: bool) -> None:
    """Load a backup, all or nothing. Stop Deck first."""
    from deck import backups
    from deck.startup import running_database

    def confirm(database: str, tables: int) -> None:
        if not yes:
            click.confirm(
                f"Database {database} already has {tables} tables. "
                f"Delete them all, and everything in them, and load {file}?",
                abort=True,
            )

    with running_database():
        missing = backups.restore(file, confirm)
    click.echo(f"Restored {file}.")
    if missing:
        click.echo(
            f"The backup's database also had these extensions: {', '.join(missing)}. This role "
            "cannot install them here, and nothing that was restored needs them.",
            err=True,
        )
