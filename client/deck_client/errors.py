"""What can go wrong between a client and Deck. Each message names the cause."""

from typing import Any


class DeckError(Exception):
    """The base of every error that this package raises."""


class SettingsError(DeckError):
    """A setting is missing or malformed."""


class Unreachable(DeckError):
    """No usable answer arrived. The request may or may not have taken effect."""

    passing = True


class Refused(DeckError):
    """Deck, or a proxy in front of it, answered with an error status."""

    def __init__(self, message: str, status: int, body: dict[str, Any]) -> None:
        super().__init__(message)
        self.status = status
        self.body = body

    @property
    def passing(self) -> bool:
        """Asking again later may work."""
        return self.status >= 500 or self.status == 429

    @property
    def reason(self) -> str | None:
        """The API's word for the cause, such as `namespace_not_found`."""
        return self.body.get("reason")
