"""The API's answers, in words."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_PERIODS = {1: "s", 60: "min", 3600: "h"}


def printable(line: str) -> str:
    """Other people's text must not start a line or steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def duration(seconds: float, most_units: int = 2) -> str:
    rest, parts = max(0, round(seconds)), []
    for unit, size in [(unit, size) for unit, size in _UNITS if size <= rest][:most_units]:
        whole, rest = divmod(rest, size)
        parts += [f"{whole}{unit}"] if whole else []
    return " ".join(parts) or "0s"


def between(start: str, end: str) -> str:
    return duration((datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds())


def rate(limits: dict[str, Any]) -> str | None:
    if limits["rate_limit"] is None:
        return None
    return f"{limits['rate_limit']}/{_PERIODS[limits['rate_period_seconds']]}"


def hold(one: dict[str, Any], now: str) -> str:
    """What it is, who, since when, until when and why."""
    what, until = "inactive flag", "until activated"
    if one["kind"] != "inactive":
        what, until = f"{one['kind']} with key {one['key']}", "until resumed"
    if one["scope"] == "namespace":
        what += ", on every queue"
    if one["deadline"]:
        moment = datetime.fromisoformat(one["deadline"])
        until = f"ends in {between(now, one['deadline'])} ({moment:%Y-%m-%d %H:%M:%S} UTC)"
    why = f": {one['reason']}" if one["reason"] else ""
    return f"{what}, by {one['by']['label']} {between(one['since'], now)} ago, {until}{why}"


def holds(answer: dict[str, Any], heading: str = "Held by:") -> list[str]:
    if not answer["holds"]:
        return ["Nothing holds it."]
    return [heading, *(f"  {hold(one, answer['server_time'])}" for one in answer["holds"])]


def queue_holds(listing: dict[str, Any]) -> list[str]:
    """The holds that single queues have of their own."""
    return [
        f"  {queue['name']}: {hold(one, listing['server_time'])}"
        for queue in listing["task_queues"]
        for one in queue["holds"]
        if one["scope"] == "queue"
    ]


def unfinished(queue: dict[str, Any]) -> list[str]:
    """Whatever keeps a described queue from being drained."""
    lines = [
        f"  job {lease['task_id']}, {lease['activity_type']}, on {lease['lease_owner']} "
        f"for {between(lease['started_at'], queue['server_time'])}"
        for lease in queue["current_leases"]
    ]
    for gate in queue["gates"]:
        notes = [f"has {gate['running']} running"] if gate["running"] else []
        if gate["silent"]:
            notes.append("is silent, and may still be consuming")
        elif queue["holds"] and not gate["confirmed"]:
            notes.append("has not confirmed")
        if notes:
            lines.append(f"  {gate['engine']} worker {gate['worker_id']} {' and '.join(notes)}")
    missing = queue["engines_without_gate"]
    return lines + [
        f"  no {engine} gate is connected, so its workers may be running" for engine in missing
    ]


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
