"""How large a job's arguments, or its result, may be."""

import json

LARGEST = 8 * 1024 * 1024
LIMIT = "8 MiB as JSON in UTF-8"


def fits(stored: str) -> bool:
    """`stored` is from `to_json`. It escapes all but ASCII, and so is longer than the UTF-8."""
    return len(stored) <= LARGEST or len(as_utf8(stored)) <= LARGEST


def as_utf8(stored: str) -> bytes:
    plain = json.dumps(json.loads(stored), ensure_ascii=False, separators=(",", ":"))
    # A lone surrogate has no UTF-8, and keeps its escape.
    return plain.encode(errors="backslashreplace")
