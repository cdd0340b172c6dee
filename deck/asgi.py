import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "deck.settings")

_django = get_asgi_application()

# These need the apps loaded.
from deck.request_threads import with_request_threads  # noqa: E402
from queues.asgi import with_held_requests  # noqa: E402

application = with_held_requests(with_request_threads(_django))
