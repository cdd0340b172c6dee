"""The folder that holds the embedded database and the secrets made on the first start."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from deck.errors import SetupError


def data_dir() -> Path:
    chosen = os.environ.get("DECK_DATA_DIR") or platformdirs.user_data_dir("queue-deck")
    return Path(chosen).expanduser().resolve()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise SetupError(
            f"Cannot use {folder} for Deck's data: {error.strerror}. "
            "Set DECK_DATA_DIR to a folder you can write to."
        ) from error


def read_secret(path: Path) -> str:
    """The secret in this file, or "" before it has been made."""
    try:
        return path.read_text().strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except PermissionError as error:
        raise SetupError(f"Cannot read {path}. Run Deck as the user who owns it.") from error


def ensure_secret(path: Path) -> str:
    """Make the secret if it is missing. Processes that race all get the same one."""
    if not path.exists():
        make_folder(path.parent)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.fsync(draft.fileno())
            # Unlike a rename, a link never replaces the winner's file.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return read_secret(path)
