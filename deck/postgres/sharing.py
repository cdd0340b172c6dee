"""Several commands share one embedded server: the first in starts it, the last out stops it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from deck.data_dir import make_folder
from deck.postgres.cluster import Cluster


@contextmanager
def using(cluster: Cluster) -> Iterator[None]:
    """Keep the server running for this block.

    Each user holds a shared file lock, which the kernel drops even after `kill -9`.
    """
    make_folder(cluster.folder)
    owner = os.getpid()
    with (cluster.folder / "users.lock").open("a") as users:
        try:
            with _turn(cluster):
                fcntl.flock(users, fcntl.LOCK_SH)
                cluster.start()
            yield
        finally:
            if os.getpid() == owner:  # A forked web process leaves through this block too.
                with _turn(cluster):
                    try:
                        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        pass
                    else:
                        cluster.stop()
                    fcntl.flock(users, fcntl.LOCK_UN)


def restart_if_dead(cluster: Cluster) -> None:
    """Start the server again if it died under its users."""
    if cluster.process() is None:
        with _turn(cluster):
            cluster.start()


@contextmanager
def _turn(cluster: Cluster) -> Iterator[None]:
    with (cluster.folder / "start.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
