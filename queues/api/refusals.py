"""Error answers. Clients branch on the status and `reason`; `message` is for people."""

from typing import Any

from queues import durations
from queues.access import Permission, Principal, Role
from queues.access.roles import roles_with

# pydantic's error types, in the wording of the contract's validator.
WORDING = {
    "missing": "is required",
    "extra_forbidden": "is not one that this route takes",
    "string_type": "must be a string",
    "int_type": "must be an integer",
    "int_parsing": "must be an integer",
    "int_parsing_size": "must be an integer",
    "int_from_float": "must be an integer",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "list_type": "must be an array",
    "dict_type": "must be an object",
    "model_type": "must be an object",
    "model_attributes_type": "must be an object",
    "string_too_long": "must not be greater than {max_length} characters",
    "too_long": "must not have more than {max_length} items",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must not be greater than {le}",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "value_error": "{error}",
}
MOST_ERRORS = 50


class Refusal(Exception):
    def __init__(self, status: int, reason: str, message: str, **fields: Any) -> None:
        super().__init__(message)
        self.status = status
        self.body = {"reason": reason, "message": message, **fields}


def forbidden(principal: Principal, permission: Permission | None) -> Refusal:
    """The same for a wrong role and a wrong namespace, so that it gives nothing away."""
    allowed = roles_with(permission) if permission else list(Role)
    message = f"This needs a token with the {' or '.join(allowed)} role in this namespace."
    return Refusal(403, "forbidden", message, role=principal.role, allowed_roles=allowed)


def no_route() -> Refusal:
    message = "There is no such route. Routes end with no slash, and /api/docs lists them."
    return Refusal(404, "not_found", message)


def namespace_not_found(namespace: str) -> Refusal:
    return Refusal(
        404,
        "namespace_not_found",
        f"There is no namespace named {namespace!r}.",
        namespace=namespace,
        remediation="Check the X-Namespace header, or create it with POST /api/namespaces.",
    )


def invalid(errors: dict[str, list[str]]) -> Refusal:
    first, *others = (message for messages in errors.values() for message in messages)
    if others:
        first += f" (and {len(others)} more error{'s' if len(others) > 1 else ''})"
    return Refusal(422, "validation_failed", first, errors=errors, validation_errors=errors)


def invalid_schema(problems: list[dict[str, Any]], *, with_units: bool = False) -> Refusal:
    """`with_units` is for a client whose user typed `15m`, where the field takes seconds."""
    errors: dict[str, list[str]] = {}
    for problem in problems[:MOST_ERRORS]:
        source, *place = problem["loc"]
        # Within a body, the first step is the name of the view's parameter.
        field = ".".join(map(str, place[1:] if source == "body" else place)) or "body"
        label, context = field.replace("_", " "), problem.get("ctx", {})
        if with_units and label.endswith(" seconds") and context.keys() & {"ge", "le"}:
            label = label.removesuffix(" seconds")
            context = {bound: durations.exact(seconds) for bound, seconds in context.items()}
        if wording := WORDING.get(problem["type"]):
            fault = wording.format(**context)
        else:
            fault = f"is invalid: {problem['msg']}"
        errors.setdefault(field, []).append(f"The {label} field {fault}.")
    return invalid(errors)


def invalid_duration(problem: dict[str, Any], body: Any) -> Refusal:
    """The consume-pause contract passes pydantic's own description on, as `detail`."""
    refusal = invalid_schema([problem])
    source, field = problem["loc"][0], problem["loc"][2:]
    given = body.get(field[0], body) if field and isinstance(body, dict) else body
    kept = {key: problem[key] for key in ("type", "msg", "ctx") if key in problem}
    refusal.body["detail"] = [{**kept, "loc": [source, *field], "input": given}]
    return refusal
