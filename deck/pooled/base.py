import math
import time
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from django.db.backends.postgresql import base

from deck.pooled.probing import NotAnswering
from queues.db.connections import has_unread

# A server that stops closes its sockets, which shows without asking it. Only a host that has
# vanished takes a round trip to find, so a busy connection makes one no more often than this.
ASK_EVERY_SECONDS = 1

_asked_at: WeakKeyDictionary[psycopg.Connection[Any], float] = WeakKeyDictionary()


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: Any) -> Any:
        """Replaces every pooled connection on finding a dead one.

        CONN_HEALTH_CHECKS tries them one by one, sleeping ever longer after each. A restart
        kills them all, so the first task or page after it would time out on a healthy database.
        """
        connection = super().get_new_connection(conn_params)
        if self.pool and _in_doubt(connection):
            try:
                self.pool.check_connection(connection)
            except psycopg.Error as error:
                self.pool.putconn(connection)
                self.pool.drain()
                if isinstance(error, NotAnswering):
                    raise
                return super().get_new_connection(conn_params)
            _asked_at[connection] = time.monotonic()
        return connection


def _in_doubt(connection: psycopg.Connection[Any]) -> bool:
    since_asked = time.monotonic() - _asked_at.get(connection, -math.inf)
    return connection.closed or since_asked > ASK_EVERY_SECONDS or has_unread(connection)
