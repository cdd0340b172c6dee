"""A loopback proxy to the test database, which can lose a reply after its transaction commits."""

import socket
import threading
from contextlib import suppress
from urllib.parse import quote

READY_FOR_QUERY = b"Z\0\0\0\5I"


class LossyProxy:
    def __init__(self, server):
        self.host, self.port = server.host, server.port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = (
            f"postgresql://{server.user}:{quote(server.password, safe='')}"
            f"@127.0.0.1:{self.listener.getsockname()[1]}/{server.dbname}?sslmode=disable"
        )
        self.to_lose = {}
        self.sockets = [self.listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def lose(self, query, reply):
        """Hang up, once, in place of a reply with the text `reply` to a query with `query`."""
        self.to_lose[query.encode()] = reply.encode()

    def close(self):
        _hang_up(*self.sockets)
        for one in self.sockets:
            one.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server, asked = self._connect(), []
                self.sockets += [client, server]
                for pump in (self._queries, self._replies):
                    threading.Thread(target=pump, args=[client, server, asked], daemon=True).start()

    def _connect(self):
        if not self.host.startswith("/"):
            return socket.create_connection((self.host, self.port))
        server = socket.socket(socket.AF_UNIX)
        server.connect(f"{self.host}/.s.PGSQL.{self.port}")
        return server

    def _queries(self, client, server, asked):
        with suppress(OSError):
            while data := client.recv(65536):
                asked[:] = [query for query in list(self.to_lose) if query in data]
                server.sendall(data)
        _hang_up(client, server)

    def _replies(self, client, server, asked):
        reply = b""
        with suppress(OSError):
            while data := server.recv(65536):
                reply += data
                if asked and not reply.endswith(READY_FOR_QUERY):
                    continue
                if asked and self.to_lose.get(asked[0], b"never sent") in reply:
                    del self.to_lose[asked[0]]
                    break
                client.sendall(reply)
                reply = b""
        _hang_up(client, server)


def _hang_up(*sockets):
    for one in sockets:
        with suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)
