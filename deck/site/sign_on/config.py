"""The settings of single sign-on, read from the environment. A bad value is refused by name."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from deck import environment
from deck.errors import SetupError
from queues import names
from queues.errors import Invalid

REQUIRED = (
    "DECK_OIDC_ISSUER",
    "DECK_OIDC_CLIENT_ID",
    "DECK_OIDC_CLIENT_SECRET",
    "DECK_OIDC_GROUPS",
)
NAMES = (*REQUIRED, "DECK_OIDC_GROUPS_CLAIM", "DECK_OIDC_SCOPES", "DECK_PASSWORD_SIGN_IN")
ROLES = ("viewer", "operator", "admin")  # `Role` needs the models, which settings cannot import.
EXAMPLE = '[{"group": "sre", "role": "admin", "namespaces": "all"}]'


@dataclass(frozen=True)
class Mapping:
    group: str
    role: str
    namespaces: frozenset[str] | None  # None is every namespace.


@dataclass(frozen=True)
class SignOn:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    mappings: tuple[Mapping, ...]
    groups_claim: str
    scopes: str


def sign_on() -> SignOn | None:
    missing = [name for name in REQUIRED if not environment.text(name)]
    if len(missing) == len(REQUIRED):
        return None
    if missing:
        raise SetupError(f"Single sign-on also needs {' and '.join(missing)}.")
    scopes = (environment.text("DECK_OIDC_SCOPES") or "profile email").replace(",", " ").split()
    return SignOn(
        issuer=_issuer(environment.text("DECK_OIDC_ISSUER")),
        client_id=environment.text("DECK_OIDC_CLIENT_ID"),
        client_secret=environment.text("DECK_OIDC_CLIENT_SECRET"),
        mappings=_mappings(environment.text("DECK_OIDC_GROUPS")),
        groups_claim=environment.text("DECK_OIDC_GROUPS_CLAIM") or "groups",
        scopes=" ".join(dict.fromkeys(["openid", *scopes])),
    )


def password_sign_in(provider: SignOn | None) -> bool:
    if environment.choice("DECK_PASSWORD_SIGN_IN", ("on", "off"), "on") == "on":
        return True
    if provider is None:
        raise SetupError(
            "DECK_PASSWORD_SIGN_IN is off, so nobody could sign in. Set DECK_OIDC_ISSUER and the "
            "other settings of single sign-on, or turn passwords on."
        )
    return False


def _issuer(value: str) -> str:
    """Exactly as given, since tokens must repeat it. The error does not: it may be the secret."""
    with suppress(ValueError):
        url = urlsplit(value)
        local = url.hostname in ("localhost", "127.0.0.1", "::1")
        secure = url.scheme == "https" or (local and url.scheme == "http")
        plain = value.isascii() and value.isprintable() and set(value).isdisjoint(" ?#@")
        fits = len(value) <= names.LONGEST_NAME and "/.well-known/" not in value
        if secure and plain and fits and url.hostname and url.port != 0:
            return value
    raise SetupError(
        "DECK_OIDC_ISSUER must be the provider's HTTPS address, such as https://login.example.com, "
        "with no query and without /.well-known/openid-configuration."
    )


def _mappings(value: str) -> tuple[Mapping, ...]:
    try:
        entries = json.loads(value, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise SetupError(
            f"DECK_OIDC_GROUPS cannot be read as JSON ({error}). It must look like {EXAMPLE}."
        ) from None
    if not isinstance(entries, list) or not entries:
        raise SetupError(f"DECK_OIDC_GROUPS must list one or more mappings, as in {EXAMPLE}.")
    mappings = []
    for number, entry in enumerate(entries, 1):
        try:
            mappings.append(_mapping(entry))
        except Invalid as error:
            raise SetupError(f"DECK_OIDC_GROUPS, mapping {number}: {error}") from None
    return tuple(mappings)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a mapping has the same key twice")
    return found


def _mapping(entry: Any) -> Mapping:
    if not isinstance(entry, dict) or set(entry) != {"group", "role", "namespaces"}:
        raise Invalid("mapping", 'It must have exactly "group", "role" and "namespaces".')
    group, role, listed = entry["group"], str(entry["role"]).strip().lower(), entry["namespaces"]
    if not isinstance(group, str) or not group.strip():
        raise Invalid("group", "Its group must be a name, in quotes.")
    if role not in ROLES:
        raise Invalid("role", f"Its role is {role!r}; it must be one of {', '.join(ROLES)}.")
    group = names.text(group.strip(), "group", names.LONGEST_REASON)
    if listed == "all":
        return Mapping(group, role, None)
    if not (isinstance(listed, list) and listed and all(isinstance(one, str) for one in listed)):
        raise Invalid("namespaces", 'Its namespaces must be "all", or a list of one or more names.')
    return Mapping(group, role, frozenset(map(names.namespace, listed)))
