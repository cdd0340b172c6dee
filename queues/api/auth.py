"""The checks that every route with a token makes, in the contract's order."""

from ninja.security.base import AuthBase

from queues import names
from queues.access import Entrance, Permission, Principal, principal_for_token
from queues.api import contracts, refusals
from queues.api.fields import trimmed
from queues.api.refusals import Refusal
from queues.api.requests import Caller, Request, read_json
from queues.db import version
from queues.db.targets import namespace_exists
from queues.errors import Invalid


class Token(AuthBase):
    """Body, token, role and namespace binding, version header, and last whether it exists.

    `permission=None` takes any role. A route that is not `namespaced` serves no single namespace,
    but still refuses a token that names one beyond its reach.
    """

    openapi_type = "http"
    openapi_scheme = "bearer"

    def __init__(
        self,
        permission: Permission | None,
        *,
        namespaced: bool = True,
        version_required: bool = True,
    ) -> None:
        super().__init__()
        self.permission = permission
        self.namespaced = namespaced
        self.version_required = version_required

    def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        read_json(request)
        principal = _principal(request)
        named = _named_namespace(request)
        namespace = named or names.DEFAULT_NAMESPACE
        if (self.permission and self.permission not in principal.permissions) or (
            (self.namespaced or named) and not principal.reaches(namespace)
        ):
            raise refusals.forbidden(principal, self.permission)
        if contract := contracts.contract_of(request.route):
            self._check_version(request, contract)
        if self.namespaced and not _exists(namespace):
            raise refusals.namespace_not_found(namespace)
        return Caller(principal, namespace, self.permission)

    def _check_version(self, request: Request, contract: contracts.Contract) -> None:
        asked = request.headers.get(contract.header, "").strip() or None
        if contract.accepted.fullmatch(asked) if asked else not self.version_required:
            return
        fault = "is not supported" if asked else "is missing"
        remediation = f"Send the header {contract.header}: {contract.version}"
        raise Refusal(
            400,
            f"{'unsupported' if asked else 'missing'}_{contract.name}_version",
            f"The API version {fault}. {remediation}",
            supported_version=contract.version,
            requested_version=asked,
            remediation=remediation,
        )


def require(request: Request, permission: Permission) -> None:
    """For a request that needs more than its route does. The refusal names the role for that."""
    if not request.auth.principal.may(permission, request.auth.namespace):
        raise refusals.forbidden(request.auth.principal, permission)


def _principal(request: Request) -> Principal:
    scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not secret:
        raise Refusal(401, "unauthorized", "Send a token in the header Authorization: Bearer.")
    by_deckctl = request.headers.get("User-Agent", "").startswith("deckctl")
    entrance = Entrance.DECKCTL if by_deckctl else Entrance.API
    with version.refusing_others():
        principal = principal_for_token(secret, entrance, first=version.REQUIRE)
    if principal is None:
        raise Refusal(401, "unauthorized", "The token is unknown, revoked or expired.")
    return principal


def _named_namespace(request: Request) -> str | None:
    named: str | None = (
        request.path_values.get("namespace")
        or trimmed(request.headers.get("X-Namespace"))
        or trimmed(request.GET.get("namespace"))
    )
    return named and named.strip().lower()


def _exists(namespace: str) -> bool:
    try:
        names.namespace(namespace)
    except Invalid:
        return False
    return namespace_exists(namespace)


VIEWER = Token(Permission.VIEW)
OPERATOR = Token(Permission.CONTROL)
WORKER = Token(Permission.WORK)
