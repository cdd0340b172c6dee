"""The site's settings, made quick. The harness points the database at its own server."""

import os

# What a developer exported for a real Deck must reach neither the tests nor their children.
for name in list(os.environ):
    if name == "DATABASE_URL" or (name.startswith("DECK_") and not name.startswith("DECK_TEST_")):
        del os.environ[name]

from deck.settings import *  # noqa: E402, F403
from deck.settings import ALLOWED_HOSTS, DATABASES  # noqa: E402

SECRET_KEY = "only-for-tests-" + "0123456789" * 5
ALLOWED_HOSTS = [*ALLOWED_HOSTS, "testserver"]

# Child processes run the real settings, which can read hashes made by this one.
PASSWORD_HASHERS = [
    "tests.support.hashers.QuickHasher",
]

# Tests race many threads and abandon them, which would drain a pool. Child processes keep it.
del DATABASES["default"]["OPTIONS"]["pool"]
DATABASES["default"].update(ENGINE="django.db.backends.postgresql", CONN_HEALTH_CHECKS=True)
