"""A count that Deck may not know, such as the backlog of a queue whose gates are gone.

The template filters `count`, `number` and `counted` take one wherever they take an integer.
"""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(slots=True, eq=False)
class Figure:
    """It adds and compares like an integer, but equals one only when it is known."""

    at_least: int = 0
    known: bool = True  # If not, there may be any number more.

    @property
    def value(self) -> int | None:
        return self.at_least if self.known else None

    @property
    def wholly_unknown(self) -> bool:
        return not self.known and not self.at_least

    @property
    def measured(self) -> int | None:
        """As many as are known of. None where zero would be a guess."""
        return None if self.wholly_unknown else self.at_least

    def __add__(self, other: "Figure | int") -> "Figure":
        if isinstance(other, int):
            return Figure(self.at_least + other, self.known)
        return Figure(self.at_least + other.at_least, self.known and other.known)

    __radd__ = __add__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Figure):
            return (self.at_least, self.known) == (other.at_least, other.known)
        return self.known and self.at_least == other

    def __bool__(self) -> bool:
        """False only for a known zero, so that nothing says "none" on a guess."""
        return not self.known or self.at_least > 0

    def __float__(self) -> float:
        """For Django's `pluralize`."""
        return float(self.at_least)

    def __str__(self) -> str:
        if self.wholly_unknown:
            return "unknown"
        return f"{self.at_least:,}" if self.known else f"at least {self.at_least:,}"


def total(figures: Sequence[Figure]) -> Figure:
    """As `sum` gives, but faster, and a figure even when there are none."""
    return Figure(sum([one.at_least for one in figures]), all(one.known for one in figures))
