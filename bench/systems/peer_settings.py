"""A plain Django project for the peer that BENCH_SYSTEM names."""

import os
from datetime import timedelta

from deck.environment import database_settings

SYSTEM = os.environ["BENCH_SYSTEM"]
POLL_SECONDS = float(os.environ.get("BENCH_POLL_SECONDS", "0.1"))
APP, BACKEND = {
    "django-tasks-db": ("django_tasks_db", "django_tasks_db.DatabaseBackend"),
    "steady-queue": ("steady_queue", "steady_queue.backend.SteadyQueueBackend"),
    "dj-queue": ("dj_queue", "dj_queue.backend.DjQueueBackend"),
}[SYSTEM]

SECRET_KEY = os.environ["DECK_SECRET_KEY"]
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "bench.systems.peer_urls"
STATIC_URL = "/static/"
INSTALLED_APPS = [
    *(f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "messages", "sessions")),
    APP,
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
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
DATABASES = {"default": database_settings(os.environ["DATABASE_URL"])}
# As in Deck's settings: no log line for each job.
LOGGING = {"version": 1, "loggers": {"django.tasks": {"level": "WARNING"}}}
TASKS = {"default": {"BACKEND": BACKEND, "QUEUES": [], "OPTIONS": {}}}

if SYSTEM == "steady-queue":
    from steady_queue.configuration import Configuration

    DATABASES["default"]["OPTIONS"]["pool"] = {"min_size": 2, "max_size": 14}
    STEADY_QUEUE = Configuration.Options(
        workers=[Configuration.Worker(threads=10, polling_interval=timedelta(seconds=POLL_SECONDS))]
    )
else:
    DATABASES["default"]["CONN_MAX_AGE"] = None

if SYSTEM == "dj-queue":
    TASKS["default"]["OPTIONS"] = {
        "workers": [{"threads": 10, "polling_interval": POLL_SECONDS, "prefetch_multiplier": 4}]
    }
