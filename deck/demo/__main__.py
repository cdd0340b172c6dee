"""One of the demo's child processes: the load, or a worker."""

import logging
import os
import signal
import sys
import threading

from django.core.management import load_command_class

from deck.startup import running_site

with running_site():
    from deck.demo import load, tasks

    def stop_with_the_demo() -> None:
        os.read(sys.stdin.fileno(), 1)
        tasks.stopping.set()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_the_demo, daemon=True).start()
    # The failures are on the dashboard. Their tracebacks would scroll the sign-ins away.
    for name in ("django.tasks", "django_tasks"):
        logging.getLogger(name).disabled = True
    if sys.argv[1] == "load":
        load.run()
    else:
        load_command_class("queues", sys.argv[1]).run_from_argv([*sys.argv, "--skip-checks"])
