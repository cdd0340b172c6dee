import os
import signal
from argparse import ArgumentParser
from importlib import import_module
from types import FrameType
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils.module_loading import autodiscover_modules

from queues import conf, names
from queues.db import schema
from queues.errors import DeckError, SchemaOutdated
from queues.tasks import DeckBackend, declared
from queues.tasks.compat import task_backends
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
            help="A module that declares tasks. Each installed app's tasks.py is imported anyway.",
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
        self._import_tasks(options["modules"])
        try:
            asked = options["namespace"] and names.namespace(options["namespace"])
            backend = self._backend(asked)
            queues = sorted(set(map(names.queue, options["queues"])) or self._queues_of(backend))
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

    def _import_tasks(self, modules: list[str]) -> None:
        autodiscover_modules("tasks")
        for module in modules:
            name = module.strip().removesuffix(".py").replace("/", ".").lstrip(".")
            try:
                import_module(name)
            except (ModuleNotFoundError, ValueError) as error:
                raise CommandError(f"Cannot import {module!r}: {error}") from None
        # Every job that such a worker took would fail.
        if not declared.all_tasks():
            raise CommandError(
                "No tasks are declared. Put them in an app's tasks.py, or pass --import MODULE."
            )

    def _backend(self, namespace: str | None) -> DeckBackend:
        backends = [found for found in task_backends.all() if isinstance(found, DeckBackend)]
        if not backends:
            raise CommandError("No backend in TASKS is 'queues.tasks.DeckBackend'.")
        return min(backends, key=lambda one: (one.namespace != namespace, one.alias != "default"))

    def _queues_of(self, backend: DeckBackend) -> set[str]:
        queues = set(backend.queues)
        for task in declared.all_tasks():
            if getattr(task.get_backend(), "namespace", None) == backend.namespace:
                queues.add(task.queue_name)
        if not queues:
            raise CommandError("No declared task uses this namespace. Name a queue with --queue.")
        return queues

    def _stop_on_signals(self, worker: Worker) -> None:
        def interrupted(number: int, frame: FrameType | None) -> None:
            signal.signal(signal.SIGINT, lambda *_: os._exit(130))
            worker.stop()

        signal.signal(signal.SIGINT, interrupted)
        signal.signal(signal.SIGTERM, lambda *_: worker.stop())
