import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User
from django.core.management import CommandError

from deck.site import accounts
from deck.site.sign_on.identities import uses_sign_on
from queues.access import local_principal


class Command(changepassword.Command):
    """Django's, which here also ends a lockout and is audited."""

    def handle(self, *args: Any, **options: Any) -> str | None:
        named = User.objects.filter(username=options["username"] or getpass.getuser())
        if any(map(uses_sign_on, named)):
            raise CommandError(
                f"{named.get()} uses single sign-on, and has no password. "
                "`deck user create` adds an account that has one."
            )
        said = super().handle(*args, **options)
        accounts.after_new_password(local_principal(), named.get())
        return said
