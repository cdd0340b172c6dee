"""Where Deck is and who is asking: the settings that `deckctl` and the gates share."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from deck_client.errors import SettingsError

_VISIBLE_ASCII = re.compile(r"[!-~]+")
_NAMESPACE = re.compile(r"[a-zA-Z0-9._-]{1,128}")


@dataclass(frozen=True)
class Settings:
    url: str
    token: str = field(repr=False)
    namespace: str = "default"

    @classmethod
    def load(
        cls, url: str | None = None, token: str | None = None, namespace: str | None = None
    ) -> "Settings":
        """Check the given values, taking each missing one from its `DECK_*` variable."""
        return cls(
            url=_checked_url(setting("DECK_URL", url)),
            token=_checked_token(setting("DECK_TOKEN", token)),
            namespace=_checked_namespace(setting("DECK_NAMESPACE", namespace) or "default"),
        )


def setting(name: str, given: str | None = None) -> str:
    """The given value, else the environment's, without the whitespace that pasting adds."""
    return (os.environ.get(name, "") if given is None else given).strip()


def _checked_url(url: str) -> str:
    if not url:
        raise SettingsError("DECK_URL is not set. Give Deck's address, like https://deck.example.")
    # The value is never echoed: a misplaced token or password would land in a log.
    malformed = SettingsError(
        "DECK_URL must look like https://HOST[:PORT][/PREFIX], "
        "with no spaces, user name, query or fragment."
    )
    try:
        parts = urlsplit(url)
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        raise malformed from None
    if not (has_address and parts.scheme in ("http", "https") and _VISIBLE_ASCII.fullmatch(url)):
        raise malformed
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise malformed
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"


def _checked_token(token: str) -> str:
    if not token:
        raise SettingsError("DECK_TOKEN is not set. Make one with `deck token create`.")
    if not _VISIBLE_ASCII.fullmatch(token):
        raise SettingsError("DECK_TOKEN has a space or a character that no token has.")
    return token


def _checked_namespace(namespace: str) -> str:
    if not _NAMESPACE.fullmatch(namespace):
        raise SettingsError(
            "DECK_NAMESPACE may have only letters, digits, '.', '_' and '-', and at most 128."
        )
    return namespace.lower()
