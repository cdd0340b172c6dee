"""Turns a value that someone typed into a search of jobs' arguments.

Arguments are searched as the JSON text that is stored. PostgreSQL's JSON types refuse some of what
that may hold, such as NUL, and one such job would fail the search.
"""

import json
import re
import unicodedata
from typing import NamedTuple

from queues import names
from queues.errors import Invalid

LONGEST = 200

QUOTES = {'""', "''", "\u201c\u201d", "\u2018\u2019", "\u201e\u201c", "\u00ab\u00bb"}
NAMED = re.compile(r"""(?:"([^"]+)"\s*:|'([^']+)'\s*:|([^\W\d][\w-]*)\s*=)\s*(\S.*)""")
NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.([0-9]+))?")
LITERALS = {"true": "true", "false": "false", "null": "null", "none": "null"}
SHORT_ESCAPES = dict(zip('"\\/\b\f\n\r\t', '"\\/bfnrt', strict=True))

ANY_TEXT = r'(?:[^"\\]|\\[^u]|\\u....)*'
# It ends outside any string, so that "1,42,3" does not hold the number 42.
BEFORE = r'^(?:[^"]|"(?:[^"\\]|\\.)*")*'
AFTER = r"\s*(?:[,\]}]|$)"  # Not the colon that follows a key.


class Search(NamedTuple):
    pattern: str  # A PostgreSQL regular expression.
    hint: str  # Lower-case ASCII that every match contains, and that is much quicker to look for.


def search(typed: str) -> Search:
    """For a whole value at any depth, in any case. Unquoted, it may begin or end with `*`."""
    typed = names.text(typed.strip(), "argument", LONGEST)
    if not typed.strip("* "):
        raise Invalid("argument", 'Give a value to look for. To find an asterisk, type "*".')
    value, texts = _value(typed)
    ways = [rf"(?:^|{BEFORE}[\[:,])\s*{value}"]
    if named := NAMED.fullmatch(typed):
        value, more = _value(named[4])
        ways.append(rf'{BEFORE}"{_text(named[1] or named[2] or named[3])}"\s*:\s*{value}')
        texts += more
    words = sorted(re.findall("[a-z0-9]+", texts[0].lower()), key=len, reverse=True)
    hint = next((word for word in words if all(_has(text, word) for text in texts)), "")
    return Search(_either(ways) + AFTER, hint)


def _has(text: str, word: str) -> bool:
    return word in "".join(char.lower() if char.isascii() else " " for char in text)


def _value(typed: str) -> tuple[str, list[str]]:
    """A pattern for each way to read it, and the texts that they stand for."""
    start = end = ""
    if len(typed) > 1 and typed[0] + typed[-1] in QUOTES:
        bare = typed[1:-1]
        read = [bare, bare.strip(), typed]
    else:
        bare = typed.strip("*").strip()
        start, end = (ANY_TEXT if edge == "*" else "" for edge in (typed[0], typed[-1]))
        read = [bare, " ".join(bare.split())]
    read.append(_unescaped(bare))
    texts = list(dict.fromkeys(read + [unicodedata.normalize(f, bare) for f in ("NFC", "NFD")]))
    ways = [f'"{start}{_either([_text(text) for text in texts])}{end}"']
    if number := NUMBER.fullmatch(bare.strip()):
        whole, fraction = number[1], (number[2] or "").rstrip("0")
        ways.append(rf"{whole}\.{fraction}0*" if fraction else rf"{whole}(?:\.0+)?")
        texts.append(whole)
    elif literal := LITERALS.get(bare.strip().lower()):
        ways.append(literal)
        texts.append(literal)
    elif re.fullmatch(r"-?[0-9.]+[eE][-+]?[0-9]+", bare):
        ways.append(_text(bare))
    return _either(ways), texts


def _unescaped(text: str) -> str:
    """As it would be copied from stored JSON."""
    try:
        return str(json.loads(f'"{text}"'))
    except ValueError:
        return text


def _text(text: str) -> str:
    return "".join(map(_character, text))


def _character(char: str) -> str:
    """Every way in which JSON may spell it, in either case. No encoder escapes ASCII letters."""
    if char.isascii() and char.isalnum():
        return f"[{char.lower()}{char.upper()}]"
    ways = []
    for one in sorted(case for case in {char, char.lower(), char.upper()} if len(case) == 1):
        units = one.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
        ways.append("".join(rf"\\u{_text(unit)}" for unit in units))
        if one in SHORT_ESCAPES:
            ways.append(re.escape("\\" + SHORT_ESCAPES[one]))
        if one >= " " and one not in '"\\' and not names.UNSTORABLE.match(one):
            ways.append(re.escape(one))
    return _either(ways)


def _either(ways: list[str]) -> str:
    return f"(?:{'|'.join(ways)})"
