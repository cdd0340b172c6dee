"""What the tests need from the machine they run on."""

import os
import shutil
import socket

import pytest


def require_program(name):
    # Debian keeps servers in sbin, which is not on an ordinary user's PATH.
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return path or skip_outside_ci(f"{name} is not installed")


def skip_outside_ci(lack):
    if os.environ.get("CI"):
        pytest.fail(f"{lack}, and CI may not skip the tests that need it")
    pytest.skip(lack)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
