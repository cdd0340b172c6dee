from argparse import ArgumentParser
from datetime import UTC, datetime
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from queues import durations, names
from queues.access import Role, local_principal
from queues.controls import access
from queues.db import schema
from queues.db.queries import now
from queues.errors import DeckError
from queues.models import Namespace, Token


class Command(BaseCommand):
    help = "Create, list and revoke API tokens."
    requires_system_checks = []  # They load every page and route, for nothing.

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="Print a new token. It is shown only once.")
        create.add_argument("name", help="The audit names the token by this.")
        create.add_argument(
            "--role", required=True, type=str.lower, choices=[role.value for role in Role]
        )
        create.add_argument(
            "--namespace",
            dest="namespaces",
            metavar="NAME",
            action="append",
            default=[],
            help="Allow only this namespace. May be repeated. Default: all.",
        )
        create.add_argument("--expires", metavar="90d", help="Its lifetime. Default: no end.")
        listing = actions.add_parser("list", help="Show tokens, and when each was last used.")
        listing.add_argument("--all", action="store_true", help="Revoked ones too.")
        revoke = actions.add_parser("revoke", help="End a token now, long polls included.")
        revoke.add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            schema.require_current()
            getattr(self, f"_{options['action']}")(options)
        except DeckError as error:
            raise CommandError(error) from None

    def _create(self, options: dict[str, Any]) -> None:
        lifetime = None if options["expires"] is None else durations.parse(options["expires"])
        bound = set(map(names.namespace, options["namespaces"]))
        _, secret = access.create_token(
            local_principal(), options["name"], Role(options["role"]), bound, lifetime
        )
        for name in sorted(bound - set(Namespace.objects.values_list("name", flat=True))):
            self.stderr.write(f"There is no namespace {name} yet: the token needs it to exist.")
        self.stdout.write(secret)

    def _list(self, options: dict[str, Any]) -> None:
        tokens = Token.objects.order_by("name", "id")
        at = now()
        rows = [["NAME", "ROLE", "NAMESPACES", "STATE", "EXPIRES", "LAST USED"]]
        for token in tokens if options["all"] else tokens.filter(revoked_at=None):
            reach = ",".join(token.namespaces) or "all"
            times = map(_time, (token.expires_at, token.last_used_at))
            rows.append([token.name, token.role, reach, token.state(at), *times])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())

    def _revoke(self, options: dict[str, Any]) -> None:
        token = access.revoke_token(local_principal(), options["name"])
        self.stdout.write(f"Revoked the {token.role} token {token.name}.")


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if moment else "never"
