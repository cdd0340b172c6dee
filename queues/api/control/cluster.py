"""What this server can do, and a clear answer for what it cannot."""

from typing import Any, NoReturn

from ninja import Router

from queues import __version__, names
from queues.api import auth, contracts
from queues.api.refusals import Refusal
from queues.api.requests import LARGEST_BODY, Request

router = Router(tags=["Cluster"], auth=auth.Token(None, namespaced=False, version_required=False))

# The SDK's workers refuse to start unless every key of this is present.
AUTH_CONTRACT = {
    "schema": "durable-workflow.v2.auth-composition.contract",
    "version": 1,
    "precedence": {"connection_values": [], "profile_selection": []},
    "canonical_environment": {
        "server_url": "DURABLE_WORKFLOW_SERVER_URL",
        "namespace": "DURABLE_WORKFLOW_NAMESPACE",
        "auth_token": "DURABLE_WORKFLOW_AUTH_TOKEN",
        "tls_verify": "DURABLE_WORKFLOW_TLS_VERIFY",
        "profile": "DW_ENV",
    },
    "auth_material": {
        "token": {"status": "supported", "effective_config_value": "redacted"},
        "mtls": {"status": "reserved"},
        "signed_headers": {"status": "reserved"},
    },
    "effective_config": {
        "required_fields": ["server_url", "namespace", "profile", "auth", "tls", "identity"]
    },
    "redaction": {"never_echo": ["bearer_tokens", "private_keys", "raw_authorization_headers"]},
}
UNSUPPORTED = ("workflow", "schedule", "worker/workflow", "worker/query")  # How paths begin.


@router.get("/cluster/info")
def cluster_info(request: Request) -> dict[str, Any]:
    """Capabilities and protocol versions. Any role may ask."""
    return {
        "server_id": "deck",
        "version": __version__,
        "default_namespace": names.DEFAULT_NAMESPACE,
        "capabilities": {
            "task_queue_activity_dispatch_pause": True,
            "standalone_activities": True,
            "workflows": False,
        },
        "limits": {"max_payload_bytes": LARGEST_BODY},
        "control_plane": {
            "version": contracts.CONTROL.version,
            "request_contract": {
                "schema": "durable-workflow.v2.control-plane-request.contract",
                "version": 1,
            },
        },
        "worker_protocol": {
            "version": contracts.WORKER.version,
            "server_capabilities": contracts.SERVER_CAPABILITIES,
        },
        "auth_composition_contract": AUTH_CONTRACT,
    }


def not_supported(request: Request, rest: str) -> NoReturn:
    # Not 501: clients retry every 5xx.
    message = "Workflows are not supported: Deck runs standalone activities only."
    raise Refusal(400, "not_supported", message)


for stem in UNSUPPORTED:
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    path = f"/{stem}{{path:rest}}"
    router.add_api_operation(path, methods, not_supported, include_in_schema=False)
