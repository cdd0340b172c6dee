"""Deck's routes, from its URL configuration and its API's schema."""

import re
from collections.abc import Iterable, Iterator

import django
from django.urls import URLPattern, URLResolver, get_resolver


def _pages(patterns: Iterable[URLPattern | URLResolver], prefix: str) -> Iterator[str]:
    for one in patterns:
        route = prefix + str(one.pattern)
        if isinstance(one, URLResolver):
            yield from _pages(one.url_patterns, route)
        elif one.name not in ("api", "metrics") and "GET" in getattr(
            one.callback, "methods", ["GET"]
        ):
            yield re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route)


def readable() -> list[str]:
    """Each one that may answer a GET, as in `/jobs/{job_id}/`."""
    django.setup()
    from queues.api.routes import api

    paths = api.get_openapi_schema(path_prefix="/")["paths"]
    found = [*_pages(get_resolver().url_patterns, "/")]
    return list(dict.fromkeys(found + [path for path in paths if "get" in paths[path]]))
