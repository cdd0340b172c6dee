"""The app's settings and their defaults. Each takes a Python value or the environment's text."""

import re
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from queues import durations
from queues.errors import Invalid

LONGEST_PAUSE = 30 * durations.DAY
# Pauses of tasks and groups in one namespace, and as many limits. Each claim reads them all.
MOST_NARROW = 1000
SHORTEST_ZOMBIE_TIMEOUT = 5
LONGEST_ZOMBIE_TIMEOUT = durations.DAY
# The zombie timeout of a worker that has announced its shutdown, since a kill often follows.
SHUTDOWN_TIMEOUT = 15
# How long a Django task may ignore a stop before its process is killed.
STOP_WITHIN_SECONDS = 10
# A worker's supervisor sets it for its children. It is no setting.
CHILD_VARIABLE = "_DECK_WORKER_CHILD"
# Left to itself, TCP takes up to two hours to notice a database host that has vanished. A worker
# would sit on the dead connection while the sweep, on a new one, took its jobs for zombies.
CONNECTION_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}
_TRUE = ("true", "t", "yes", "y", "on", "1")
_FALSE = ("false", "f", "no", "n", "off", "0", "")


def _seconds(name: str, value: str | int | timedelta, least: int, most: int) -> int:
    text = str(int(value.total_seconds()) if isinstance(value, timedelta) else value).strip()
    try:
        seconds = int(text) if text.isdecimal() else durations.parse(text)
    except Invalid as error:
        raise ImproperlyConfigured(f"{name}: {error}") from None
    if not least <= seconds <= most:
        raise ImproperlyConfigured(
            f"{name} must be from {durations.exact(least)} to {durations.exact(most)}."
        )
    return seconds


def _text(name: str) -> str:
    return str(getattr(settings, name, None) or "").strip()


def pause_durations() -> list[int]:
    name = "DECK_PAUSE_DURATIONS"
    value = getattr(settings, name, "15s,1m,5m,15m")
    presets = [v for v in value.split(",") if v.strip()] if isinstance(value, str) else value
    if not 1 <= len(presets) <= 10:
        raise ImproperlyConfigured(f"{name} must list 1 to 10 durations.")
    return [_seconds(name, preset, 1, LONGEST_PAUSE) for preset in presets]


def zombie_timeout() -> int:
    name = "DECK_ZOMBIE_TIMEOUT"
    value = getattr(settings, name, 5 * durations.MINUTE)
    return _seconds(name, value, SHORTEST_ZOMBIE_TIMEOUT, LONGEST_ZOMBIE_TIMEOUT)


def remind_after() -> int:
    name = "DECK_REMIND_AFTER"
    return _seconds(name, getattr(settings, name, durations.HOUR), 1, LONGEST_PAUSE)


def consume_pause_enabled() -> bool:
    name = "DECK_CONSUME_PAUSE_ENABLED"
    word = _text(name).lower()
    if word not in _TRUE + _FALSE:
        raise ImproperlyConfigured(f"{name} must be true or false.")
    return word in _TRUE


def environment() -> str:
    return _text("DECK_ENVIRONMENT")


def webhook_url() -> str:
    url = _text("DECK_WEBHOOK_URL")
    if url and not re.fullmatch(r"https?://[^\s/?#]+\S*", url, re.IGNORECASE):
        # The URL is a credential, so the message does not repeat it.
        raise ImproperlyConfigured("DECK_WEBHOOK_URL must be an http:// or https:// URL.")
    return url


def webhook_secret() -> str:
    return _text("DECK_WEBHOOK_SECRET")


READERS = {
    "DECK_CONSUME_PAUSE_ENABLED": consume_pause_enabled,
    "DECK_ENVIRONMENT": environment,
    "DECK_PAUSE_DURATIONS": pause_durations,
    "DECK_REMIND_AFTER": remind_after,
    "DECK_WEBHOOK_SECRET": webhook_secret,
    "DECK_WEBHOOK_URL": webhook_url,
    "DECK_ZOMBIE_TIMEOUT": zombie_timeout,
}
NAMES = tuple(READERS)
