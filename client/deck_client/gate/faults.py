"""Failures of the gate's own code. While there is one, the gate is broken and confirms nothing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("deck_client.gate")

LONGEST_DESCRIPTION = 500


class Faults:
    """Any thread may use this, each for parts of its own."""

    def __init__(self) -> None:
        self._by_part: dict[str, str] = {}

    @property
    def oldest(self) -> str | None:
        return next(iter(self._by_part.copy().values()), None)

    @contextmanager
    def noted(self, part: str) -> Iterator[None]:
        """An error passes through, and is that part's fault until the part next succeeds."""
        try:
            yield
        except Exception as error:
            self.note(part, error)
            raise
        if self._by_part.pop(part, None):
            log.warning("The gate can %s again.", part)

    def note(self, part: str, error: BaseException) -> None:
        if part not in self._by_part:
            log.error("The gate is broken: it cannot %s. It will try again.", part, exc_info=error)
        self._by_part[part] = _describe(error)


def _describe(error: BaseException) -> str:
    """One printable line, so that Deck never refuses the report that carries it."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")[:LONGEST_DESCRIPTION]
    return "".join(character if character.isprintable() else " " for character in text)
