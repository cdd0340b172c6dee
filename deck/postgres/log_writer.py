"""A program that copies the server's output to its log, and keeps only the newest of it.

PostgreSQL's own collector never deletes a file, and the server may outlive the command that
started it. This ends when the server does. It is run by path, with the standard library alone.
"""

import os
import signal
import sys
from contextlib import suppress

LARGEST_FILE = 5 * 1024 * 1024


def copy_input(path: str) -> None:
    while output := os.read(0, 64 * 1024):
        with suppress(OSError):  # A full disk may lose lines, but must not stop the server.
            if os.path.exists(path) and os.path.getsize(path) + len(output) > LARGEST_FILE:
                os.replace(path, f"{path}.1")
            with open(path, "ab") as log:
                log.write(output)


if __name__ == "__main__":
    # A service manager signals every process at once, and the server has yet to say its last.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    copy_input(sys.argv[1])
