"""Ways to take away an embedded PostgreSQL that the caller started."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from deck.postgres.cluster import Cluster


def _suspend(cluster: Cluster) -> list[psutil.Process]:
    """The server first, so that it forks no more. Its children each lead a process group."""
    if (server := cluster.process()) is None:
        return []
    server.suspend()
    children = server.children()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.suspend()
    return [*children, server]


@contextmanager
def frozen(cluster: Cluster) -> Iterator[None]:
    """Connections stay open, and nothing answers on them."""
    processes = _suspend(cluster)
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


@contextmanager
def killed(cluster: Cluster) -> Iterator[None]:
    for process in _suspend(cluster):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    try:
        yield
    finally:
        cluster.start()


@contextmanager
def stopped(cluster: Cluster) -> Iterator[None]:
    cluster.stop()
    try:
        yield
    finally:
        cluster.start()
