"""Runs the example on each engine's page, as printed."""

import os
import sys
from pathlib import Path

import pytest
import rq

from tests.support import wait_until
from tests.support.manual import examples

ENGINES = ["kafka-eager", "celery-redis-prefork", "rq"]


@pytest.mark.slow
def test_the_example_is_paused_and_resumed(engine, deck, spawn, tmp_path):
    [module], [command] = (examples(f"docs/{engine.name}.md", kind) for kind in ("python", "sh"))
    (tmp_path / module.split()[1]).write_text(module)
    deck.pause("orders")
    if engine.name == "rq":
        rq.Queue("orders", connection=engine.broker.client).enqueue("tasks.handle", "order-1")
    else:
        engine.send("orders", ["order-1"])
    env = {
        **deck.env,
        "BROKER_URL": engine.broker.url,
        "DJANGO_SETTINGS_MODULE": None,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    worker = spawn("sh", "-c", command, env=env, cwd=tmp_path)

    deck.wait_confirmed("orders", workers=1)
    wait_until(lambda: deck.row("orders").waiting == 1, timeout=90)
    assert "handled order-1" not in worker.output()
    deck.resume("orders")
    worker.wait_for_output("handled order-1")
