"""Deck's HTTP API, on whichever web process answers, as a load balancer would choose."""

import time
from collections.abc import Sequence
from typing import Any

import httpx

HEADERS = {
    "X-Durable-Workflow-Control-Plane-Version": "2",
    "X-Durable-Workflow-Protocol-Version": "1.20",
}
TIMEOUT_SECONDS = 4


class Api:
    """For one thread."""

    def __init__(self, urls: Sequence[str], first: int = 0) -> None:
        self.urls, self.turn = urls, first
        self.client = httpx.Client(headers=HEADERS, timeout=TIMEOUT_SECONDS, trust_env=False)

    def ask(self, token: str, method: str, path: str, body: Any) -> httpx.Response | None:
        """Send it once. None means that nobody knows whether it took effect."""
        url = f"{self.urls[self.turn % len(self.urls)]}/api/{path}"
        try:
            response = self.client.request(
                method, url, json=body, headers={"Authorization": f"Bearer {token}"}
            )
            if response.status_code != 503:
                return response
        except httpx.TransportError:
            pass
        self.turn += 1
        time.sleep(0.2)
        return None

    def insist(self, token: str, path: str, body: Any) -> httpx.Response:
        """POST until it is answered."""
        while (response := self.ask(token, "POST", path, body)) is None:
            pass
        return response


def expect(response: httpx.Response, *statuses: int) -> Any:
    """No fault excuses any other answer, least of all a 500."""
    if response.status_code not in statuses:
        raise RuntimeError(f"{response.url} answered {response.status_code}: {response.text}")
    return response.json()
