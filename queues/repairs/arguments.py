"""Edits to jobs' arguments.

One job gets a whole new payload. Several Django jobs keep their own, with some keyword arguments
set or removed. HTTP jobs' payloads have no common shape, so those are edited one at a time.
"""

import json
from dataclasses import dataclass
from typing import Any, Self

from queues import names, strict_json
from queues.db.queries import to_json
from queues.dispatch import payloads
from queues.errors import Invalid
from queues.models import Engine

LONGEST_PAYLOAD = 250_000
LONGEST_KEYWORDS = 10_000


def payload(text: str, engine: str) -> str:
    """What to store for the text that an operator gave."""
    text = _tidy(text, LONGEST_PAYLOAD)
    if engine != Engine.DJANGO:
        _decode(text)
        return text  # As typed: encoding it again could rewrite its numbers.
    match _decode(text):
        case {"args": list(args), "kwargs": dict(kwargs), **rest} if not rest:
            return to_json({"args": args, "kwargs": kwargs})
    raise Invalid("arguments", 'A Django task takes {"args": [...], "kwargs": {...}}, and no more.')


@dataclass(frozen=True)
class Keywords:
    """An edit to several Django jobs."""

    values: dict[str, Any]
    removed: list[str]

    @classmethod
    def read(cls, to_set: str, to_remove: str) -> Self:
        """From a JSON object, and from names with commas between. Either may be empty."""
        values = _decode(_tidy(to_set, LONGEST_KEYWORDS) or "{}")
        listed = names.text(to_remove, "remove", LONGEST_KEYWORDS).split(",")
        removed = [name.strip() for name in listed if name.strip()]
        if not isinstance(values, dict) or not (values or removed):
            raise Invalid(
                "arguments",
                'Give the keyword arguments to set, such as {"region": "eu"}, or to remove.',
            )
        if both := [name for name in removed if name in values]:
            raise Invalid("remove", f"{both[0]} cannot be both set and removed.")
        return cls(values, removed)

    def dump(self) -> str:
        return f"{to_json(self.values)}\n{to_json(self.removed)}"

    @classmethod
    def load(cls, text: str) -> Self:
        """A repair that release 0.1 began has no second line."""
        values, _, removed = text.partition("\n")
        return cls(json.loads(values), json.loads(removed or "[]"))

    def applied_to(self, stored: str) -> str | None:
        """None if the result would be too large to enqueue."""
        call = json.loads(stored)
        kept = {name: value for name, value in call["kwargs"].items() if name not in self.removed}
        edited = to_json(call | {"kwargs": kept | self.values})
        return edited if payloads.fits(edited) else None


def _tidy(text: str, longest: int) -> str:
    return names.text(text.replace("\r\n", "\n").strip(), "arguments", longest)


def _decode(text: str) -> Any:
    try:
        return strict_json.loads(text.encode())
    except ValueError as error:
        raise Invalid("arguments", f"This is not usable JSON: {error}.") from None
