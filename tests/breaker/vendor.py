"""Tasks whose vendor is a folder: it is down while the file `down` is in it."""

import os
from pathlib import Path

from queues.tasks import task


def _call():
    if (Path(os.environ["VENDOR"]) / "down").exists():
        raise ConnectionError("The vendor is down")


@task
def call():
    _call()


@task
async def call_async():
    _call()
