"""The site's own settings, read from the environment. A bad value is refused by name."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from deck.data_dir import data_dir
from deck.errors import SetupError
from deck.postgres.cluster import Cluster
from queues.conf import CONNECTION_DEFAULTS

_PATH = re.compile(r"(/[\w~-][\w.~-]*)*", re.ASCII)
_HOST = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?|\[[a-f0-9:]+\]")


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def choice(name: str, choices: Collection[str], default: str) -> str:
    value = text(name) or default
    for candidate in choices:
        if candidate.lower() == value.lower():
            return candidate
    raise SetupError(f"{name} is {value!r}; it must be one of {', '.join(choices)}.")


def count(name: str, default: int) -> int:
    value = text(name) or str(default)
    if not value.isdecimal() or int(value) < 1:
        raise SetupError(f"{name} is {value!r}; it must be a whole number, 1 or more.")
    return int(value)


def embedded_cluster() -> Cluster | None:
    return None if text("DATABASE_URL") else Cluster(data_dir())


def database_url() -> str:
    cluster = embedded_cluster()
    return cluster.url if cluster else text("DATABASE_URL")


def database_settings(url: str) -> dict[str, Any]:
    """Django's settings for a PostgreSQL URL. Errors never repeat it: it holds a password."""
    hint = "It must look like postgresql://USER:PASSWORD@HOST:5432/NAME."
    if not url.startswith(("postgres://", "postgresql://")):
        raise SetupError(f"DATABASE_URL is not a PostgreSQL URL. {hint}")
    try:
        options = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise SetupError(
            f"DATABASE_URL cannot be read. {hint} Percent-encode any special characters."
        ) from None
    if "dbname" not in options:
        raise SetupError(f"DATABASE_URL names no database. {hint}")
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname"),
        "USER": options.pop("user", ""),
        "PASSWORD": options.pop("password", ""),
        "HOST": options.pop("host", ""),
        "PORT": options.pop("port", ""),
        "OPTIONS": {**CONNECTION_DEFAULTS, **options},
    }


def public_url() -> SplitResult | None:
    """Where people reach the site through its HTTPS proxy, if it has one."""
    value = text("DECK_PUBLIC_URL")
    if not value:
        return None
    with suppress(ValueError):
        url = urlsplit(value.rstrip("/"))
        url = url._replace(netloc=url.netloc.lower())
        plain = url.geturl() == f"https://{url.netloc}{url.path}" and "@" not in url.netloc
        if url.hostname and url.port != 0 and plain and _PATH.fullmatch(url.path):
            if url.path.split("/")[1:2] in (["api"], ["metrics"]):
                raise SetupError("DECK_PUBLIC_URL's path cannot be Deck's own /api or /metrics.")
            return url
    raise SetupError(
        f"DECK_PUBLIC_URL is {value!r}; it must be an HTTPS address, such as "
        "https://deck.example.com or https://example.com/deck. Its path may have letters, digits, "
        "'.', '_', '~' and '-'."
    )


def service_hosts(public_host: str) -> list[str]:
    """The names under which programs may reach the API directly, over plain HTTP."""
    hosts = text("DECK_SERVICE_HOSTS").lower().replace(",", " ").split()
    for host in hosts:
        if not _HOST.fullmatch(host):
            raise SetupError(
                f"DECK_SERVICE_HOSTS has {host!r}; it must list host names, with no scheme, port "
                "or wildcard, such as deck.ops.svc."
            )
        if host == public_host:
            raise SetupError(f"DECK_SERVICE_HOSTS has {host}, which is DECK_PUBLIC_URL's host.")
    return hosts


def shared_secret_key() -> str:
    """A public site may have several nodes, and a key generated on one would not suit the rest."""
    key = text("DECK_SECRET_KEY")
    if len(key) < 50 or len(set(key)) < 5:
        raise SetupError(
            "With DECK_PUBLIC_URL, set DECK_SECRET_KEY to 50 or more random characters, the same "
            "on every node. `openssl rand -hex 32` makes one."
        )
    return key
