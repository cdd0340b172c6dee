"""Watches the project's code, for `--reload`."""

import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def watching(on_change: Callable[[str], None]) -> Iterator[None]:
    """Calls `on_change` from another thread, with the path of a Python file that has changed."""
    from watchfiles import PythonFilter, watch  # Only a developer's supervisor pays for it.

    done = threading.Event()

    def run() -> None:
        for changes in watch(
            *_folders(), watch_filter=PythonFilter(), stop_event=done, ignore_permission_denied=True
        ):
            on_change(min(path for _, path in changes))

    thread = threading.Thread(target=run, name="deck-reload")
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _folders() -> set[Path]:
    """Where Python imports from, less its own library and the installed packages."""
    installed = [
        Path(sysconfig.get_path(name)).resolve()
        for name in ("stdlib", "purelib", "platlib", "scripts")
    ]
    return {
        folder
        for folder in (Path(entry).resolve() for entry in sys.path)
        if folder.is_dir() and not any(map(folder.is_relative_to, installed))
    }
