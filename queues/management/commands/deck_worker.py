import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import connection

from queues import conf, durations, names
from queues.errors import DeckError, Invalid
from queues.tasks import discovery
from queues.tasks.supervisor import children
from queues.tasks.supervisor.supervisor import Supervisor
from queues.tasks.worker import child, logs
from queues.tasks.worker.options import Options

MOST = {"processes": 256, "concurrency": 10_000, "max_jobs": 1_000_000_000}


class Command(BaseCommand):
    help = "Run Django tasks. SIGTERM or Ctrl-C lets running jobs finish; a second Ctrl-C does not."
    from_command_line = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "--import",
            dest="modules",
            metavar="MODULE",
            action="append",
            default=[],
            help="A module that declares tasks. Those in each app's `tasks` are imported anyway.",
        )
        add(
            "--queue",
            dest="queues",
            metavar="NAME",
            action="extend",
            nargs="+",
            default=[],
            help="A queue to serve. Default: those that the declared tasks and QUEUES name.",
        )
        add(
            "--namespace",
            dest="namespaces",
            metavar="NAME",
            action="append",
            default=[],
            help="A namespace to serve. Repeat it for more. Default: the task backend's.",
        )
        add("--build", default="", help="This code's version, for build drains.")
        number: dict[str, Any] = {"type": int, "metavar": "N"}
        add("--processes", **number, default=1, help="Processes that run tasks. Default: 1.")
        add("--concurrency", **number, default=10, help="Jobs at a time in each. Default: 10.")
        add("--max-jobs", **number, help="Replace a process after this many jobs.")
        add("--max-memory", metavar="SIZE", help="Replace a process that took more, as in 512MB.")
        add(
            "--grace",
            metavar="DURATION",
            help="After SIGTERM, end the jobs that still run this much later. Default: wait.",
        )
        add(
            "--liveness-file",
            metavar="PATH",
            type=Path,
            help="Touch this file each second, unless the worker is stuck.",
        )
        add("--reload", action="store_true", help="Restart when the project's code changes.")
        add("--until-empty", action="store_true", help="Exit when no job is due.")

    def run_from_argv(self, argv: list[str]) -> None:
        self.from_command_line = True
        super().run_from_argv(argv)

    def handle(self, *args: Any, **given: Any) -> None:
        logs.print_unless_configured()
        try:
            if inherited := child.inherited():
                child.serve(inherited)
                return
            options = _options(given)
            conf.zombie_timeout()
        except DeckError as error:
            raise CommandError(error) from None
        connection.close()
        program = children.program(from_command_line=self.from_command_line)
        if status := Supervisor(program, options).run():
            sys.exit(status)


def _options(given: dict[str, Any]) -> Options:
    for name, most in MOST.items():
        if given[name] is not None and not 1 <= given[name] <= most:
            raise Invalid(name, f"--{name.replace('_', '-')} must be from 1 to {most:,}.")
    if given["reload"] and given["until_empty"]:
        raise Invalid("reload", "--reload keeps a worker running, and --until-empty ends it.")
    if path := given["liveness_file"]:
        try:
            path.touch()
        except OSError as error:
            raise Invalid("liveness-file", f"Cannot write {path}: {error.strerror}.") from None
    namespaces = sorted(set(map(names.namespace, filter(None, given["namespaces"]))))
    return Options(
        modules=given["modules"],
        namespaces=namespaces or [discovery.backend_for(None).namespace],
        queues=sorted(set(map(names.queue, given["queues"]))),
        build=names.text(given["build"].strip(), "build", names.LONGEST_NAME),
        processes=given["processes"],
        concurrency=given["concurrency"],
        max_jobs=given["max_jobs"],
        max_memory=given["max_memory"],
        grace=None if given["grace"] is None else _grace(given["grace"]),
        reload=given["reload"],
        until_empty=given["until_empty"],
        liveness_file=path,
        database=child.database(),
    )


def _grace(text: str) -> int:
    try:
        return durations.parse(text)
    except Invalid as error:
        raise Invalid("grace", f"--grace: {error}") from None
