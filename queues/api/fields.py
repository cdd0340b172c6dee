"""Types for request bodies. Text is trimmed, and text that is then empty counts as null."""

from functools import partial
from typing import Annotated, Any

from ninja import Path
from pydantic import BaseModel, BeforeValidator, Field
from pydantic_core import PydanticKnownError

from queues import names

# Whitespace, NUL and the invisible characters that pasting brings along.
BLANKS = "".join(
    map(
        chr,
        [
            *(code for code in range(0x3001) if chr(code).isspace()),
            *(0x00, 0xAD, 0x180E, 0x2060, 0xFEFF),
            *range(0x200B, 0x2010),
        ],
    )
)


class Body(BaseModel):
    """Unknown keys are ignored."""


def trimmed(value: Any) -> Any:
    return value.strip(BLANKS) or None if isinstance(value, str) else value


def _text(value: Any, *, longest: int, required: bool = False, exact: bool = False) -> Any:
    if trimmed(value) is None:
        if required:
            raise PydanticKnownError("missing")
        return None
    if not isinstance(value, str):
        raise PydanticKnownError("string_type")
    value = value if exact else trimmed(value)
    if len(value) > longest:
        raise PydanticKnownError("string_too_long", {"max_length": longest})
    if names.UNSTORABLE.search(value):
        raise ValueError("must not contain NUL or a lone surrogate")
    return value


def text(longest: int, *, required: bool = False, exact: bool = False) -> BeforeValidator:
    return BeforeValidator(partial(_text, longest=longest, required=required, exact=exact))


def _usable_reason(value: Any) -> str | None:
    text = trimmed(value)
    return names.storable(text[: names.LONGEST_REASON]) if isinstance(text, str) else None


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise PydanticKnownError("int_type")
    return trimmed(value)


# Goes last in an annotation, after any `Field` with bounds. Numeric text is accepted.
WHOLE = BeforeValidator(_not_boolean)

Name = Annotated[str, text(names.LONGEST_NAME, required=True)]
OptionalName = Annotated[str | None, text(names.LONGEST_NAME)]
QueueName = Annotated[str, text(names.LONGEST_NAME, required=True, exact=True)]
OptionalQueueName = Annotated[str | None, text(names.LONGEST_NAME, exact=True)]
Reason = Annotated[str | None, text(names.LONGEST_REASON)]
# For a route whose contract reads no reason, and so may not be refused over one.
AnyReason = Annotated[str | None, BeforeValidator(_usable_reason)]
Number = Annotated[int, Field(ge=0, le=2**63 - 1), WHOLE]
Id = Path[Number]
OptionalInteger = Annotated[int | None, WHOLE]
WaitSeconds = Annotated[int | None, Field(ge=0, le=60), WHOLE]
