"""The work that test workers do: write down each start, and wait if asked to."""

import json
import os
import time
from pathlib import Path


def note(event, **facts):
    with open(os.environ["JOURNAL"], "a") as journal:
        journal.write(
            json.dumps({"event": event, "pid": os.getpid(), "worker": os.getsid(0), **facts}) + "\n"
        )


def handle(name, **facts):
    note("probe" if name.startswith("probe") else "start", name=name, at=time.time(), **facts)
    release = Path(os.environ["JOURNAL"]).with_name("release")
    while name.startswith("long") and not release.exists():
        time.sleep(0.02)
    if name.startswith("busy"):
        time.sleep(0.02)
    if name.startswith("call"):
        time.sleep(0.1)
    while name.startswith("stay") and not release.with_name(name.partition("-")[0]).exists():
        time.sleep(0.02)
    if name.startswith(("call", "stay")):
        note("end", name=name, at=time.time())
