"""System checks that name what a host project still lacks."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.staticfiles import finders
from django.core import checks, mail
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connection, router
from django.shortcuts import resolve_url
from django.template import TemplateDoesNotExist
from django.template.loader import get_template
from django.urls import NoReverseMatch, get_script_prefix, is_valid_path, reverse
from django.utils.module_loading import import_string

from queues import conf
from queues.models import Job

APPS = ("django.contrib.staticfiles", "django_htmx", "ninja")
MIDDLEWARE = (
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
)
MESSAGES = "django.contrib.messages.context_processors.messages"
BACKEND = "queues.tasks.DeckBackend"
# A project's tests may use SQLite, and another task backend.
NOT_FOR_TESTS = ("queues.E001", "queues.W003")

Found = Iterator[checks.CheckMessage]


@checks.register("deck")
def check_project(**kwargs: Any) -> list[checks.CheckMessage]:
    found = [*_database(), *_settings(), *_pages(), *_urls(), *_tasks()]
    if hasattr(mail, "outbox"):  # Only under a test runner.
        return [message for message in found if message.id not in NOT_FOR_TESTS]
    return found


def _database() -> Found:
    if connection.vendor != "postgresql" or connection.Database.__name__ != "psycopg":  # type: ignore[attr-defined]
        yield _error(1, "Deck needs the default database to be PostgreSQL, through psycopg 3.")
    if {router.db_for_read(Job), router.db_for_write(Job)} != {DEFAULT_DB_ALIAS}:
        yield _error(
            2,
            "DATABASE_ROUTERS must send the 'queues' app's reads and writes to 'default'.",
            "A replica could show a queue as paused when it is not.",
        )
    if not settings.USE_TZ:
        yield _error(3, "Deck needs USE_TZ = True.")


def _settings() -> Found:
    for read in conf.READERS.values():
        try:
            read()
        except ImproperlyConfigured as error:
            yield _error(4, str(error))


def _pages() -> Found:
    for app in APPS:
        if not apps.is_installed(app) and not (app == "ninja" and _finds_ninjas_files()):
            yield _error(5, f"Deck needs {app!r} in INSTALLED_APPS.")
    for path in MIDDLEWARE:
        if not _lists(settings.MIDDLEWARE, path):
            yield _error(6, f"Deck needs {path!r} in MIDDLEWARE.")
    try:
        engine = get_template("queues/base.html").backend.engine  # type: ignore[attr-defined]
    except TemplateDoesNotExist:
        yield _error(7, "Deck needs a DjangoTemplates engine in TEMPLATES, with APP_DIRS on.")
    else:
        if MESSAGES not in engine.context_processors:
            yield _error(7, f"Deck needs {MESSAGES!r} in TEMPLATES' context_processors.")
    if not all(hasattr(get_user_model(), name) for name in ("groups", "has_perm")):
        yield _error(8, "Deck's roles are groups, so the user model needs PermissionsMixin.")


def _finds_ninjas_files() -> bool:
    """Only they are needed, however a project serves them."""
    try:
        get_template("ninja/swagger.html")
    except TemplateDoesNotExist:
        return False
    return bool(finders.find("ninja/swagger-ui.css"))


def _urls() -> Found:
    if not getattr(settings, "ROOT_URLCONF", None):
        return  # Settings for a worker alone.
    try:
        reverse("queues:overview")
    except NoReverseMatch:
        hint = "Add path('deck/', include('queues.urls')) to the root URLconf, under any prefix."
        yield checks.Warning("Deck's pages are not included.", hint, id="queues.W001")
        return
    if not _login_page_exists():
        yield checks.Warning(
            f"Deck sends people to LOGIN_URL ({settings.LOGIN_URL}), but no page is there.",
            "Point it at your sign-in page, or at Deck's: 'queues:sign_in'.",
            id="queues.W002",
        )


def _tasks() -> Found:
    backends = [one.get("BACKEND", "") for one in getattr(settings, "TASKS", {}).values()]
    if not _lists(backends, BACKEND):
        yield checks.Warning(
            "No task backend is Deck's, so its controls will not hold this project's Django tasks.",
            f"Set TASKS = {{'default': {{'BACKEND': {BACKEND!r}}}}}.",
            id="queues.W003",
        )


def _login_page_exists() -> bool:
    try:
        url = urlsplit(resolve_url(settings.LOGIN_URL))
    except NoReverseMatch:
        return False
    return bool(url.netloc or is_valid_path("/" + url.path.removeprefix(get_script_prefix())))


def _lists(paths: list[str], wanted: str) -> bool:
    """Whether that class, or a subclass, is among the dotted paths."""
    base = import_string(wanted)
    for path in paths:
        with suppress(ImportError):  # Django reports it, better, when it loads the path.
            if base in getattr(import_string(path), "__mro__", ()):
                return True
    return False


def _error(number: int, message: str, hint: str | None = None) -> checks.Error:
    return checks.Error(message, hint, id=f"queues.E{number:03}")
