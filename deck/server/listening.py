"""The web server's socket."""

import errno
import ipaddress
import socket
import time
from urllib.parse import urlsplit

from deck import environment
from deck.errors import SetupError

USE_A_PROXY = (
    "Put an HTTPS proxy in front, then set DECK_PUBLIC_URL to its address (such as "
    "https://deck.example.com) and DECK_SECRET_KEY to 50 or more random characters."
)
_WAIT_FOR_PORT_SECONDS = 5


def listen(bind: str, beyond_loopback: str = USE_A_PROXY) -> socket.socket:
    """Take HOST:PORT. Beyond loopback, only a site set up for an HTTPS proxy may."""
    family, host, port = _resolve(bind)
    if not ipaddress.ip_address(host).is_loopback and not environment.public_url():
        raise SetupError(
            f"Refusing to listen on {bind}: passwords and tokens would cross the network as plain "
            f"HTTP. {beyond_loopback}"
        )
    # The web processes of a server that was just killed keep the port for a second or two.
    deadline = time.monotonic() + _WAIT_FOR_PORT_SECONDS
    while True:
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise SetupError(
                    f"Cannot listen on {bind}: {error.strerror}. "
                    "Choose another address with --bind HOST:PORT."
                ) from error
        time.sleep(0.1)


def local_host(listener: socket.socket) -> str:
    host: str = listener.getsockname()[0]
    return f"[{host}]" if ":" in host else host


def site_url(listener: socket.socket) -> str:
    public = environment.public_url()
    return (
        public.geturl() if public else f"http://{local_host(listener)}:{listener.getsockname()[1]}"
    )


def _resolve(bind: str) -> tuple[socket.AddressFamily, str, int]:
    try:
        address = urlsplit(f"//{bind.strip()}")
        if address.hostname and address.port is not None and not address.path:
            found = socket.getaddrinfo(address.hostname, address.port, type=socket.SOCK_STREAM)
            family, *_, (host, *_) = min(found)  # IPv4 first, where the name has both.
            return family, str(host), address.port
    except ValueError:
        pass
    except socket.gaierror as error:
        raise SetupError(f"Cannot listen on {bind}: {error.strerror}.") from error
    raise SetupError(f"--bind is {bind!r}; it must be HOST:PORT, such as 127.0.0.1:8000.")
