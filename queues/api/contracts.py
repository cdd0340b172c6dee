"""The API's contracts differ in their version header and in how they word a refusal."""

import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Contract:
    name: str
    header: str
    version: str
    accepted: re.Pattern[str]


CONTROL = Contract(
    "control_plane", "X-Durable-Workflow-Control-Plane-Version", "2", re.compile("2")
)
WORKER = Contract(
    "protocol", "X-Durable-Workflow-Protocol-Version", "1.20", re.compile(r"1\.(1?[0-9]|20)")
)

DEBUG_PREFIX = "api/v1/debug/"
UNVERSIONED = (DEBUG_PREFIX, "api/gates/", "api/health", "api/ready", "metrics")
SERVER_CAPABILITIES = {"activity_lease_renewal": True}


def contract_of(route: str) -> Contract | None:
    if route.startswith("api/worker/"):
        return WORKER
    return None if route.startswith(UNVERSIONED) else CONTROL


def completed(route: str, body: dict[str, Any]) -> dict[str, Any]:
    """Every answer to a worker, refusals included, says what the server can do."""
    if contract_of(route) is not WORKER:
        return body
    return body | {"protocol_version": WORKER.version, "server_capabilities": SERVER_CAPABILITIES}
