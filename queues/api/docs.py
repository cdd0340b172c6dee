"""The OpenAPI document and its page. They describe the API and hold no data, so they are open."""

import json
import re
from typing import Any

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation

from queues import names
from queues.access.roles import roles_with
from queues.api import auth, contracts
from queues.api.requests import Request

POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
REFUSAL = {
    "description": "A refusal. Branch on the status and `reason`.",
    "content": {
        "application/json": {
            "schema": {
                "type": "object",
                "properties": {"reason": {"type": "string"}, "message": {"type": "string"}},
            }
        }
    },
}


def add_docs(api: NinjaAPI) -> None:
    @api.get("/api/openapi.json", include_in_schema=False)
    def document(request: Request) -> HttpResponse:
        mount = request.path.removesuffix(request.route)
        return JsonResponse(_Document(api) | {"servers": [{"url": mount.rstrip("/") or "/"}]})

    @api.get("/api/docs", include_in_schema=False)
    def page(request: Request) -> HttpResponse:
        options = {"url": "openapi.json", "validatorUrl": None, "defaultModelsExpandDepth": -1}
        context = {"api": api, "swagger_settings": json.dumps(options)}
        response = render(request, "ninja/swagger.html", context)
        response["Content-Security-Policy"] = POLICY
        return response


class _Document(OpenAPISchema):
    """Adds what the API's view asks of each route, so that "Try it out" works."""

    def __init__(self, api: NinjaAPI) -> None:
        super().__init__(api, "")
        for path, methods in self["paths"].items():
            for method, details in methods.items():
                methods[method] = _completed(method, path, **details)

    def operation_details(self, operation: Operation) -> dict[str, Any]:
        """An operation does not know its whole path, so its token is passed on to `_completed`."""
        token = next(iter(operation.auth_callbacks), None)
        return super().operation_details(operation) | {"token": token}


def _completed(method: str, path: str, token: auth.Token | None, **details: Any) -> dict[str, Any]:
    # Generated clients name their functions by it, so it must not change when Deck's code moves.
    details["operationId"] = "_".join([method, *re.findall(r"\w+", path.removeprefix("/api/"))])
    if token is None:
        return details
    headers = []
    if contract := contracts.contract_of(path.removeprefix("/")):
        headers.append(_header(contract.header, contract.version, token.version_required))
    if token.namespaced and "{namespace}" not in path:
        headers.append(_header("X-Namespace", names.DEFAULT_NAMESPACE, False))
    roles = " or ".join(roles_with(token.permission)) if token.permission else "any"
    return details | {
        "parameters": details["parameters"] + headers,
        "description": f"{details.get('description', '')}\n\nRole: {roles}.".strip(),
        "responses": details["responses"] | {"4XX": REFUSAL},
    }


def _header(name: str, default: str, required: bool) -> dict[str, Any]:
    schema = {"type": "string", "default": default}
    return {"in": "header", "name": name, "required": required, "schema": schema}
