import os
import warnings

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "deck.settings")
# whitenoise serves files with an ordinary iterator, which is fine at their size.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

_django = get_asgi_application()

# These need the apps loaded.
from deck.api_threads import with_api_threads  # noqa: E402
from queues.asgi import with_held_requests  # noqa: E402

application = with_held_requests(with_api_threads(_django))
