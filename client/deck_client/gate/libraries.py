"""Refuses a version of an engine's library that the gate has not been tested with."""

import re
from types import ModuleType

from deck_client.errors import SettingsError


def require_version(library: ModuleType, oldest: str, newest: str) -> None:
    """Both ends are included, and cover their later parts: "5.7" allows 5.7.3."""
    last = _numbers(newest)
    if not _numbers(oldest) <= version(library)[: len(last)] <= last:
        raise SettingsError(
            f"Deck's gate supports {library.__name__} {oldest} to {newest}, "
            f"and this worker has {library.__version__}."
        )


def version(library: ModuleType) -> tuple[int, ...]:
    return _numbers(library.__version__)


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", text)[:3])
