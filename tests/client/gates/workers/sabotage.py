"""Makes one method fail until a test mends it, and notes what the gate reports of that."""

import os
import pkgutil
from pathlib import Path

import journal
from deck_client.connection import Connection


def install(path):
    owner, name = path.rsplit(".", 1)
    owner = pkgutil.resolve_name(owner)
    method, request = getattr(owner, name), Connection.request

    def fail(*arguments, **options):
        if not Path(os.environ["JOURNAL"]).with_name("mended").exists():
            raise AttributeError("sabotaged")
        return method(*arguments, **options)

    def note(self, verb, path, body=None, **options):
        answer = request(self, verb, path, body, **options)
        if path.endswith("report"):
            journal.note("report", name=body.get("broken"))
        return answer

    setattr(owner, name, fail)
    Connection.request = note
