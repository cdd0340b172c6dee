import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User

from deck.site import accounts
from queues.access import local_principal


class Command(changepassword.Command):
    """Django's, which here also ends a lockout and is audited."""

    def handle(self, *args: Any, **options: Any) -> str | None:
        said = super().handle(*args, **options)
        user = User.objects.get(username=options["username"] or getpass.getuser())
        accounts.after_new_password(local_principal(), user)
        return said
