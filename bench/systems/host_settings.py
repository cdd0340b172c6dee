"""A plain Django project for the system that BENCH_SYSTEM names."""

import os
from datetime import timedelta

from deck.environment import database_settings

SYSTEM = os.environ["BENCH_SYSTEM"]
THREADS = 10
POLL_SECONDS = float(os.environ.get("BENCH_POLL_SECONDS", "0.1"))
APPS, BACKEND = {
    "deck": (["queues", "django_htmx", "ninja"], "queues.tasks.DeckBackend"),
    "django-tasks-db": (["django_tasks_db"], "django_tasks_db.DatabaseBackend"),
    "steady-queue": (["steady_queue"], "steady_queue.backend.SteadyQueueBackend"),
    "dj-queue": (["dj_queue"], "dj_queue.backend.DjQueueBackend"),
    # It is no backend of the framework's. This one only lets the handlers be imported.
    "procrastinate": ([], "django.tasks.backends.dummy.DummyBackend"),
}[SYSTEM]
# Unless a scenario gives all of them the same. steady-queue closes a thread's connections after
# each job, so only a pool saves it from connecting again. dj-queue's manual advises CONN_MAX_AGE,
# and the other two respect it.
CONNECTIONS = os.environ.get("BENCH_CONNECTIONS", "pool" if SYSTEM == "steady-queue" else "kept")

SECRET_KEY = os.environ["DECK_SECRET_KEY"]
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "bench.systems.host_urls"
STATIC_URL = "/static/"
INSTALLED_APPS = [
    *(
        f"django.contrib.{app}"
        for app in ("admin", "auth", "contenttypes", "messages", "sessions", "staticfiles")
    ),
    *APPS,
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
if CONNECTIONS == "kept":
    DATABASES["default"]["CONN_MAX_AGE"] = None
elif CONNECTIONS == "pool":
    # steady-queue's manual asks for two more than its threads. This leaves every system some spare.
    DATABASES["default"]["OPTIONS"]["pool"] = {"min_size": 2, "max_size": THREADS + 6}
# As in Deck's settings: no log line for each job.
LOGGING = {"version": 1, "loggers": {"django.tasks": {"level": "WARNING"}}}
TASKS = {"default": {"BACKEND": BACKEND, "QUEUES": [], "OPTIONS": {}}}

if SYSTEM == "deck":
    LOGIN_URL = "queues:sign_in"

if SYSTEM == "steady-queue":
    from steady_queue.configuration import Configuration

    # It only polls, so drains shorten the interval: no thread should idle while jobs wait.
    interval = timedelta(seconds=POLL_SECONDS)
    STEADY_QUEUE = Configuration.Options(
        workers=[Configuration.Worker(threads=THREADS, polling_interval=interval)]
    )

if SYSTEM == "dj-queue":
    # Twice its default prefetch, for fewer claims. LISTEN and SKIP LOCKED are on by default.
    worker = {"threads": THREADS, "polling_interval": POLL_SECONDS, "prefetch_multiplier": 4}
    # Its forked processes would share the pool's open connections, and fail. "async" uses threads.
    mode = "async" if CONNECTIONS == "pool" else "fork"
    TASKS["default"]["OPTIONS"] = {"workers": [worker], "mode": mode}
