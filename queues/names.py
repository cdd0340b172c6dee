"""The rules for names and free text, shared by every entrance."""

import re

from queues.errors import Invalid

DEFAULT_NAMESPACE = "default"
DEFAULT_KEY = "default"
BREAKER_KEY = "breaker"
WINDOW_KEY_PREFIX = "window:"
LONGEST_NAME = 255
LONGEST_REASON = 1000

# PostgreSQL's text type holds neither NUL nor half a surrogate pair.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
ODD_SPACES = re.compile(r"\A +| +\Z| {2,}")
# Python calls these printable, but they draw nothing: fillers, joiners and variation selectors.
BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def visible(name: str) -> str:
    """A name as it is shown, with a mark for whatever a reader could not see."""
    if " " in name:
        name = ODD_SPACES.sub(lambda spaces: "\u2423" * len(spaces[0]), name)
    if name.isprintable() and not BLANK.search(name):
        return name
    return "".join(
        char if char.isprintable() and not BLANK.match(char) else f"<U+{ord(char):04X}>"
        for char in name
    )


def is_typed(name: str, typed: str) -> bool:
    """Whether someone has typed the name to confirm: as it is shown, or with any spacing."""
    return typed.split() in (name.split(), visible(name).split())


def text(value: str, field: str, longest: int) -> str:
    label = field.replace("_", " ")
    if len(value) > longest:
        raise Invalid(field, f"The {label} must not be longer than {longest} characters.")
    if UNSTORABLE.search(value):
        raise Invalid(field, f"The {label} must not contain NUL or a lone surrogate.")
    return value


def storable(value: str) -> str:
    """For text that must be kept whatever it holds, such as a traceback."""
    return UNSTORABLE.sub("\ufffd", value)


def queue(value: str) -> str:
    """Queue names alone are exact: never trimmed, never lower-cased."""
    if not value.strip():
        raise Invalid("queue", "A queue name must not be blank.")
    return text(value, "queue", LONGEST_NAME)


def group(value: str) -> str:
    if not (value := value.strip()):
        raise Invalid("group", "A group must not be blank.")
    return text(value, "group", LONGEST_NAME)


def task(value: str) -> str:
    if not (value := value.strip()):
        raise Invalid("task", "A task's name must not be blank.")
    return text(value, "task", LONGEST_NAME)


def namespace(value: str) -> str:
    value = value.strip().lower()
    if not re.fullmatch(r"[a-z0-9._-]{1,128}", value) or value in {".", ".."}:
        raise Invalid("namespace", "A namespace is 1 to 128 letters, digits, '.', '_' or '-'.")
    return value


def key(value: str) -> str:
    value = value.strip().lower()
    if not re.fullmatch(r"[a-z0-9._:-]{1,64}", value):
        raise Invalid("key", "A key is 1 to 64 letters, digits, '.', '_', ':' or '-'.")
    return value


def reason(value: str) -> str:
    return text(value.replace("\r\n", "\n").strip(), "reason", LONGEST_REASON)
