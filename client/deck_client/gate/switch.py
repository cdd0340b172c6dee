"""`DECK_GATE=off`, for development."""

import logging

from deck_client.errors import SettingsError
from deck_client.gate.faults import Faults
from deck_client.gate.throttle import Throttle
from deck_client.settings import setting

log = logging.getLogger("deck_client.gate")


def switched_off() -> bool:
    """Ask once, as a worker starts: it logs a warning if so."""
    choice = setting("DECK_GATE").lower() or "on"
    if choice not in ("on", "off"):
        raise SettingsError(f"DECK_GATE must be on or off, not {choice!r}.")
    if choice == "off":
        log.warning("The gate is off, as DECK_GATE=off asks: Deck cannot see or pause this worker.")
    return choice == "off"


class NoGate:
    """Takes the gate's place in an engine that has more to do than follow holds."""

    def __init__(self) -> None:
        self.faults = Faults()
        self.throttle = Throttle()

    def held(self, queue: str) -> bool:
        return False

    def start(self) -> None:
        """Deck is not told."""

    def close(self) -> None:
        """Deck was never told."""
