from typing import Any

import click

from deck.errors import SetupError


class Command(click.Command):
    """Reports the errors a person can fix as a message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        from django.core.exceptions import ImproperlyConfigured, ValidationError
        from django.core.management import CommandError
        from django.db import OperationalError

        from queues.errors import DeckError

        try:
            return super().invoke(ctx)
        except ValidationError as error:
            raise click.ClickException(" ".join(error.messages)) from error
        except OperationalError as error:
            raise click.ClickException(f"The database failed: {error}") from error
        except (SetupError, DeckError, ImproperlyConfigured, CommandError) as error:
            raise click.ClickException(str(error)) from error
