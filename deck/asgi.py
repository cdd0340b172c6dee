import os
import warnings

import django

from deck.handler import OneThreadHandler

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "deck.settings")
# whitenoise serves files with an ordinary iterator, which is fine at their size.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

django.setup(set_prefix=False)

from queues.asgi import with_held_requests  # noqa: E402  Needs the apps loaded.

application = with_held_requests(OneThreadHandler())
