import os
import signal
from argparse import ArgumentParser
from types import FrameType
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from queues import conf, names
from queues.db import schema
from queues.errors import DeckError, SchemaOutdated
from queues.tasks import discovery
from queues.tasks.worker.worker import Worker

MOST_SLOTS = 10_000


class Command(BaseCommand):
    help = "Run Django tasks. SIGTERM or Ctrl-C lets running jobs finish; a second Ctrl-C does not."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--import",
            dest="modules",
            metavar="MODULE",
            action="append",
            default=[],
            help="A module that declares tasks. Those in each app's `tasks` are imported anyway.",
        )
        parser.add_argument(
            "--queue",
            dest="queues",
            metavar="NAME",
            action="extend",
            nargs="+",
            default=[],
            help="A queue to serve. Default: those that the declared tasks and QUEUES name.",
        )
        parser.add_argument("--namespace", help="Default: the task backend's.")
        parser.add_argument(
            "--concurrency", type=int, default=10, help="Jobs at a time. Default: 10."
        )
        parser.add_argument("--build", default="", help="This code's version, for build drains.")

    def handle(self, *args: Any, **options: Any) -> None:
        if not 1 <= options["concurrency"] <= MOST_SLOTS:
            raise CommandError(f"--concurrency must be from 1 to {MOST_SLOTS}.")
        try:
            discovery.import_tasks(options["modules"])
            asked = options["namespace"] and names.namespace(options["namespace"])
            backend = discovery.backend_for(asked)
            queues = sorted(
                set(map(names.queue, options["queues"])) or discovery.queues_of(backend)
            )
            build = names.text(options["build"].strip(), "build", names.LONGEST_NAME)
            conf.zombie_timeout()
            schema.require_current()
        except DeckError as error:
            raise CommandError(error) from None
        worker = Worker(
            backend.alias, asked or backend.namespace, queues, options["concurrency"], build
        )
        self._stop_on_signals(worker)
        try:
            worker.run()
        except SchemaOutdated as error:
            raise CommandError(error) from None

    def _stop_on_signals(self, worker: Worker) -> None:
        def interrupted(number: int, frame: FrameType | None) -> None:
            signal.signal(signal.SIGINT, lambda *_: os._exit(130))
            worker.stop()

        signal.signal(signal.SIGINT, interrupted)
        signal.signal(signal.SIGTERM, lambda *_: worker.stop())
