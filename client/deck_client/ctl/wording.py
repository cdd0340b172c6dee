"""Lays out the API's answers. Deck itself words each hold, its progress and each outcome."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_PERIODS = {1: "s", 60: "min", 3600: "h"}


def printable(line: str) -> str:
    """Other people's text must not start a line or steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def duration(seconds: float) -> str:
    rest, parts = max(0, round(seconds)), []
    for unit, size in [(unit, size) for unit, size in _UNITS if size <= rest][:2]:
        whole, rest = divmod(rest, size)
        parts += [f"{whole}{unit}"] if whole else []
    return " ".join(parts) or "0s"


def between(start: str, end: str) -> str:
    return duration((datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds())


def rate(limits: dict[str, Any]) -> str | None:
    if limits["rate_limit"] is None:
        return None
    return f"{limits['rate_limit']}/{_PERIODS[limits['rate_period_seconds']]}"


def hold(one: dict[str, Any]) -> str:
    """Deck's sentence, with the exact deadline and the reason."""
    line = f"  {one['sentence']}"
    if one["deadline"]:
        line += f" ({utc(one['deadline'])})"
    return f"{line}: {one['reason']}" if one["reason"] else line


def holds(answer: dict[str, Any], heading: str = "Holds:") -> list[str]:
    return [heading, *map(hold, answer["holds"])] if answer["holds"] else ["Nothing holds it."]


def unknown_name(answer: dict[str, Any]) -> list[str]:
    return [answer["unknown_name"]["message"]] if answer["unknown_name"] else []


def queue_holds(listing: dict[str, Any]) -> list[str]:
    """The holds that single queues have of their own."""
    every = (one for queue in listing["task_queues"] for one in queue["holds"])
    return [hold(one) for one in every if one["scope"] == "queue"]


def running(queue: dict[str, Any]) -> list[str]:
    """What runs in a described queue, or may do."""
    lines = [
        f"  job {lease['task_id']}, {lease['activity_type']}, on {lease['lease_owner']} "
        f"for {between(lease['started_at'], queue['server_time'])}"
        for lease in queue["current_leases"]
    ]
    for gate in queue["gates"]:
        worker = f"{gate['engine']} worker {gate['worker_id']}"
        if gate["silent"]:
            lines.append(f"  an unknown number on {worker}, which is silent")
        elif gate["broken"]:
            lines.append(f"  an unknown number on {worker}, whose gate is broken")
        elif gate["running"]:
            lines.append(f"  {gate['running']:,} on {worker}")
    missing = queue["engines_without_gate"]
    return lines + [f"  an unknown number on {engine} workers with no gate" for engine in missing]


def table(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """The first `left` columns are text, and the rest numbers."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def utc(timestamp: str) -> str:
    return f"{timestamp[:19].replace('T', ' ')} UTC"


def utc_minute(timestamp: str) -> str:
    return f"{timestamp[:16].replace('T', ' ')} UTC"
