"""Edits to jobs' arguments.

One job gets a whole new payload. Several Django jobs keep their own, with some keyword arguments
set. HTTP jobs' payloads have no common shape, so those are edited one at a time.
"""

import json
from typing import Any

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


def keywords(text: str) -> str:
    given = _decode(_tidy(text, LONGEST_KEYWORDS))
    if not isinstance(given, dict) or not given:
        raise Invalid("arguments", 'Give the keyword arguments to set, such as {"region": "eu"}.')
    return to_json(given)


def with_keywords(stored: str, given: str) -> str | None:
    """None if the result would be too large to enqueue."""
    call = json.loads(stored)
    call["kwargs"] |= json.loads(given)
    edited = to_json(call)
    return edited if payloads.fits(edited) else None


def _tidy(text: str, longest: int) -> str:
    return names.text(text.replace("\r\n", "\n").strip(), "arguments", longest)


def _decode(text: str) -> Any:
    try:
        return strict_json.loads(text.encode())
    except ValueError as error:
        raise Invalid("arguments", f"This is not usable JSON: {error}.") from None
