"""Django settings, all from the environment (docs/settings.md). Importing them changes nothing."""

import os
import re
from datetime import timedelta
from importlib.metadata import distribution
from pathlib import Path

import django
from django.http.request import split_domain_port

from deck import environment
from deck.data_dir import data_dir, read_secret
from deck.site.logs import FORMATTERS, logging_config
from deck.site.sign_on import config as _sign_on
from queues.conf import NAMES

# The app parses its own settings, and has the defaults.
globals().update({name: os.environ[name] for name in NAMES if environment.text(name)})

_public = environment.public_url()
URL_PREFIX = _public.path if _public else ""
PUBLIC_ORIGIN = f"https://{_public.netloc}" if _public else ""

DEBUG = False
SECRET_KEY = environment.text("DECK_SECRET_KEY") or read_secret(data_dir() / "secret-key")
ROOT_URLCONF = "deck.site.urls"
TIME_ZONE = "UTC"
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "deck.site",
    "queues",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    *(["django_tasks"] if django.VERSION < (6, 0) else []),
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "deck.site.addresses.DirectMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "deck.site.middleware.SiteMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "deck.site.sessions.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "axes.middleware.AxesMiddleware",
    "deck.site.middleware.on_one_thread",
]

# The API's docs page needs its files. As an app, it would load pydantic into every command.
_ninja = Path(str(distribution("django-ninja").locate_file("ninja")))

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ninja / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = f"{URL_PREFIX}/static/"
STATICFILES_DIRS = [_ninja / "static"]
WHITENOISE_USE_FINDERS = True  # Served from the installed packages, with no collectstatic step.

_database = environment.database_settings(environment.database_url())
_database["OPTIONS"]["pool"] = {
    "min_size": 1,
    # No real limit: a worker finds out what the server can spare, so only `deck serve` sets one.
    "max_size": environment.count("DECK_DATABASE_POOL_SIZE", 10_000),
    "timeout": 5,
    # The pool's retries back off without limit. Give up on each early, so that a fresh one
    # finds the database within seconds of its return.
    "reconnect_timeout": 3,
}
DATABASES = {
    "default": {
        **_database,
        "ENGINE": "deck.pooled",
        "DISABLE_SERVER_SIDE_CURSORS": True,  # They do not survive PgBouncer's transaction mode.
    }
}

TASKS = {"default": {"BACKEND": "queues.tasks.DeckBackend", "QUEUES": []}}

LOGGING = logging_config(
    environment.choice("DECK_LOG_FORMAT", FORMATTERS, "text"),
    environment.choice("DECK_LOG_LEVEL", ("DEBUG", "INFO", "WARNING", "ERROR"), "INFO"),
)

LOGIN_URL = "login"
LOGOUT_REDIRECT_URL = "login"
SIGN_ON = _sign_on.sign_on()
PASSWORD_SIGN_IN = _sign_on.password_sign_in(SIGN_ON)
# A session is good only while the backend that began it is listed.
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    *(["django.contrib.auth.backends.ModelBackend"] if PASSWORD_SIGN_IN else []),
    *(["deck.site.sign_on.backend.SignOnBackend"] if SIGN_ON else []),
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

# By name and address together, so that a stranger's guesses cannot lock the on-call operator out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "deck/locked_out.html"
AXES_CLIENT_IP_CALLABLE = "deck.site.throttle.counted_address"
AXES_HANDLER = "deck.site.throttle.Handler"
# It stores the rest of a failed form.
AXES_SENSITIVE_PARAMETERS = [
    "username",
    "ip_address",
    "old_password",
    "new_password1",
    "new_password2",
]
AXES_ENABLE_ADMIN = False
AXES_DISABLE_ACCESS_LOG = True

# Browsers share cookies between the ports of one host, where another Django site often runs.
# And one of the same name for a shorter path would be read in place of Deck's.
SESSION_COOKIE_NAME = f"deck_session{URL_PREFIX.replace('/', '_')}"
CSRF_COOKIE_NAME = f"deck_csrf{URL_PREFIX.replace('/', '_')}"
CSRF_FAILURE_VIEW = "deck.site.error_pages.stale_form"

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
PROXY_COUNT = 0
SERVICE_HOSTS: list[str] = []

if _public:
    SECRET_KEY = environment.shared_secret_key()
    PROXY_COUNT = environment.count("DECK_PROXY_COUNT", 1)
    _host = split_domain_port(_public.netloc)[0]
    SERVICE_HOSTS = environment.service_hosts(_host)
    ALLOWED_HOSTS += [_host, *SERVICE_HOSTS]
    CSRF_TRUSTED_ORIGINS = [PUBLIC_ORIGIN]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _public.netloc
    # Django cannot exempt by host, so `DirectMiddleware` redirects these where it must.
    SECURE_REDIRECT_EXEMPT = [rf"^({re.escape(URL_PREFIX[1:])}/)?(api/|metrics$)"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading, bind hosts that are not Deck's to decide for.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
