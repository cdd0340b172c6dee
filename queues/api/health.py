"""Probes for load balancers and orchestrators. They need no token."""

from ninja import Router

from queues.api.requests import Request
from queues.db import schema

router = Router(tags=["Monitoring"])


@router.get("/health")
def health(request: Request) -> dict[str, str]:
    """This process is serving. It does not touch the database."""
    return {"status": "ok"}


@router.get("/ready")
def ready(request: Request) -> dict[str, str]:
    """This process can reach its database, and serves the schema that is there. Otherwise 503."""
    schema.require_unchanged()
    return {"status": "ready"}


router.add_api_operation("/health", ["HEAD"], health, include_in_schema=False)
router.add_api_operation("/ready", ["HEAD"], ready, include_in_schema=False)
