"""Chooses PostgreSQL's client programs: the bundled ones if they will do, else the machine's."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from deck.errors import SetupError
from deck.postgres.programs import bundled_clients

# Where Debian's, Red Hat's and Homebrew's packages keep each version, off PATH.
PACKAGE_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/libpq/bin",
    "usr/local/opt/libpq/bin",
)


def for_server(name: str, *, version: int = 0, tls: bool) -> Path:
    """A program of this major version or newer. The bundled ones were built without TLS."""
    bundled = bundled_clients() / name
    if not tls and _version(bundled) >= version:
        return bundled
    best = max(_on_machine(name), key=_version, default=None)
    if best and _version(best) >= max(version, 1):
        return best
    wanted = f"{name} {version} or newer" if version else name
    raise SetupError(
        f"This server needs {wanted}{' with TLS' if tls else ''}, which Deck does not include. "
        + advice(version)
    )


def advice(version: int = 0) -> str:
    package = f"postgresql-client-{version}" if version else "postgresql-client"
    return (
        f"Install PostgreSQL's current client programs ({package} on Debian and Ubuntu), or put "
        "their folder on PATH. Nothing was changed."
    )


def newest(name: str) -> Path:
    return max([bundled_clients() / name, *_on_machine(name)], key=_version)


def _on_machine(name: str) -> list[Path]:
    folders = [folder for pattern in PACKAGE_FOLDERS for folder in Path("/").glob(pattern)]
    folders += [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    return [folder / name for folder in folders if os.access(folder / name, os.X_OK)]


def _version(program: Path) -> int:
    """0 if it does not run, like Debian's wrapper with no version installed."""
    with suppress(OSError):
        said = subprocess.run([program, "--version"], capture_output=True).stdout
        if found := re.search(rb"\(PostgreSQL\) (\d+)", said):
            return int(found[1])
    return 0
