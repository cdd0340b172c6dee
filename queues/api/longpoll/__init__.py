"""Long polls that wait outside Django, with no thread and no database connection.

The ordinary view authenticates and tries once. If it has nothing to say it calls `wait_for`, and
the ASGI wrapper runs it again when there is reason to.
"""

from queues.api.longpoll.waits import Poll, Watch, if_unsent, wait_for

__all__ = ["Poll", "Watch", "if_unsent", "wait_for"]
