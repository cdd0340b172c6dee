"""What a worker serves: the modules that declare tasks, a namespace's backend, and its queues."""

import pkgutil
import re
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from django.apps import apps
from django.utils.module_loading import module_has_submodule

from queues.errors import Invalid
from queues.logs import Events
from queues.tasks import declared
from queues.tasks.backend import DeckBackend
from queues.tasks.compat import task_backends

log = Events("queues.worker")

# Importing these would run a script, or need what only a developer has installed.
NOT_FOR_WORKERS = re.compile(r"__main__|conftest|testing|tests?|tests?_.*|.*_tests?")

not_imported: set[str] = set()  # The modules that this process has gone on without.


class Served(NamedTuple):
    namespace: str
    alias: str  # Of the backend that its jobs' results name.
    queues: list[str]


def served(namespaces: Sequence[str], queues: Sequence[str]) -> list[Served]:
    """With no `queues`, each namespace's own."""
    backends = {namespace: backend_for(namespace) for namespace in namespaces}
    return [
        Served(namespace, backend.alias, sorted(queues or queues_of(backend)))
        for namespace, backend in backends.items()
    ]


def import_tasks(modules: Sequence[str] = ()) -> None:
    """Import each installed app's `tasks`, the modules inside it, and then `modules`."""
    for app in apps.get_app_configs():
        if app.name != "queues" and app.module and module_has_submodule(app.module, "tasks"):
            _import_inside(import_module(f"{app.name}.tasks"))
    for module in modules:
        name = module.strip().removesuffix(".py").replace("/", ".").lstrip(".")
        try:
            import_module(name)
        except (ModuleNotFoundError, ValueError) as error:
            raise Invalid("import", f"Cannot import {module!r}: {error}") from None
    if not declared.all_tasks():
        raise Invalid(
            "import",
            "No tasks are declared. Put them in an app's tasks.py, or pass --import MODULE.",
        )


def backend_for(namespace: str | None) -> DeckBackend:
    """The backend of that namespace. If it has none, or for None, the default one comes first."""
    backends = [found for found in task_backends.all() if isinstance(found, DeckBackend)]
    if not backends:
        raise Invalid("TASKS", "No backend in TASKS is 'queues.tasks.DeckBackend'.")
    return min(backends, key=lambda one: (one.namespace != namespace, one.alias != "default"))


def queues_of(backend: DeckBackend) -> set[str]:
    """Those in its QUEUES, and those of the tasks that are declared in its namespace."""
    queues = set(backend.queues)
    for task in declared.all_tasks():
        if getattr(task.get_backend(), "namespace", None) == backend.namespace:
            queues.add(task.queue_name)
    if not queues:
        raise Invalid("queue", "No declared task uses this namespace. Name a queue with --queue.")
    return queues


def _import_inside(package: ModuleType) -> None:
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if NOT_FOR_WORKERS.fullmatch(found.name):
            continue
        name = f"{package.__name__}.{found.name}"
        try:
            module = import_module(name)
        # Nobody asked for this module, so it must not keep the other tasks from running.
        except (Exception, SystemExit) as error:
            declared.forget_unimported()
            not_imported.add(name)
            cause = f"{type(error).__name__}: {error}"
            log.error("module_not_imported", error, module=name, error=cause)
        else:
            _import_inside(module)
