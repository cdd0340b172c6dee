from typing import Any

import psycopg
from django.db.backends.postgresql import base

from deck.pooled.watchful import NotAnswering


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: Any) -> Any:
        """Never hands out a dead connection.

        CONN_HEALTH_CHECKS tries them one by one, sleeping ever longer after each. A restart
        kills them all, so the first task or page after it would time out on a healthy database.
        """
        connection = super().get_new_connection(conn_params)
        if self.pool:
            try:
                self.pool.check_connection(connection)
            except psycopg.Error as error:
                self.pool.putconn(connection)
                self.pool.drain()
                if isinstance(error, NotAnswering):
                    raise
                return super().get_new_connection(conn_params)
        return connection
