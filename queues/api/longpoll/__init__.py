"""Long polls that wait outside Django, with no thread and no database connection.

The ordinary view authenticates and tries once. If it has nothing to say it calls `hold`, and the
ASGI wrapper runs it again when there is reason to.
"""

from queues.api.longpoll.waiters import Poll, Watch, hold

__all__ = ["Poll", "Watch", "hold"]
