"""JSON requests to Deck's API, on the standard library so that importing it costs little."""

import json
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.parse import quote

from deck_client.errors import Refused, Unreachable
from deck_client.settings import Settings

_HINTS = {
    401: "Check DECK_TOKEN.",
    403: "Check the role and namespaces of DECK_TOKEN.",
    404: "Check DECK_URL and DECK_NAMESPACE.",
}


def segment(name: str) -> str:
    """A queue or worker name as one path segment."""
    return quote(name, safe="", errors="surrogateescape")


class Connection:
    """Keeps no socket between requests, so threads and forked processes can share one."""

    def __init__(self, settings: Settings, user_agent: str = "queue-deck-client") -> None:
        self.settings = settings
        self.user_agent = user_agent
        # No redirect handler: following one would hand the token to whatever address it names.
        self._opener = request.OpenerDirector()
        # Only the environment's proxies: asking macOS for its own can crash a worker that forks.
        self._opener.add_handler(request.ProxyHandler(request.getproxies_environment()))
        self._opener.add_handler(request.HTTPHandler())
        if settings.url.startswith("https:"):
            self._opener.add_handler(request.HTTPSHandler())

    def request(
        self, method: str, path: str, body: dict[str, Any] | None = None, *, timeout: float = 30
    ) -> dict[str, Any]:
        """Send one request to a path such as `/api/task-queues`, and return its JSON object.

        Raises `Refused` for any status but 2xx, and `Unreachable` when no JSON object arrives.
        """
        url = self.settings.url
        outgoing = request.Request(
            url + path,
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={
                "Accept": "application/json",
                "Authorization": f"Bearer {self.settings.token}",
                "Content-Type": "application/json",
                "User-Agent": self.user_agent,
                "X-Durable-Workflow-Control-Plane-Version": "2",
                "X-Namespace": self.settings.namespace,
            },
        )
        try:
            with self._opener.open(outgoing, timeout=timeout) as response:
                answer = _json_object(response.read())
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Unreachable(f"Cannot reach Deck at {url}: {cause}") from error
        if response.status >= 300:
            raise _refusal(url, response, answer or {})
        if answer is None:
            raise Unreachable(f"{url} did not answer with Deck's JSON. Check DECK_URL.")
        return answer


def _json_object(content: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(content)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _refusal(url: str, response: Any, body: dict[str, Any]) -> Refused:
    said = str(body.get("message") or body.get("error") or response.reason).rstrip(".")
    hint = _HINTS.get(response.status, "")
    if said.startswith("There is no such route"):
        hint = "Check DECK_URL, and upgrade Deck if it is older than this client."
    if location := response.headers.get("Location"):
        hint = f"It redirects to {location}; set DECK_URL to Deck's final address."
    message = f"Deck at {url} answered {response.status}: {said}. {hint}"
    return Refused(message.strip(), response.status, body)
