"""Reads an ASGI request's body, up to a bound."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from queues.asgi import Receive


async def read_body(receive: Receive, largest: int) -> bytes | None:
    """Stops once past `largest`. None if the client has gone."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > largest or not message.get("more_body"):
            return bytes(body)
    return None
