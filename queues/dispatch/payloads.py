"""How large a job's arguments, or its result, may be."""

import json

LARGEST = 8 * 1024 * 1024
LIMIT = "8 MiB as JSON in UTF-8"


def fits(stored: str) -> bool:
    """`stored` is from `to_json`. It escapes all but ASCII, and so is longer than the UTF-8."""
    if len(stored) <= LARGEST:
        return True
    plain = json.dumps(json.loads(stored), ensure_ascii=False, separators=(",", ":"))
    # A lone surrogate has no UTF-8, and counts as its escape.
    return len(plain.encode(errors="backslashreplace")) <= LARGEST
