"""JSON from outside, limited to what a worker in any language can be sent back."""

import json
import math
from typing import Any

DEEPEST_NESTING = 64
TOO_DEEP = f"it is nested more than {DEEPEST_NESTING} levels deep"


def loads(body: bytes) -> Any:
    """Raises a ValueError that names the cause."""
    try:
        value = json.loads(body, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if body.count(b"[") + body.count(b"{") > DEEPEST_NESTING and _nests_too_deep(value):
        raise ValueError(TOO_DEEP)
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:30]} is not a finite number")
    return number


def _nests_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [
            item
            for container in containers
            for item in (container.values() if isinstance(container, dict) else container)
        ]
    return True
