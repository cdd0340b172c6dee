"""The paths of all the tasks that `declared.find` finds, for a worker to register."""

import sys
import time
from types import ModuleType

from queues.tasks import declared
from queues.tasks.compat import Task

RESCAN_SECONDS = 1


class KnownTasks:
    """They grow whenever a task imports a module that declares more."""

    def __init__(self) -> None:
        self._paths: frozenset[str] = frozenset()
        self._sizes: dict[str, int] = {}  # How many names each module had when it was searched.
        self._counts = (0, 0)
        self._scanned_at = 0.0

    def paths(self) -> frozenset[str]:
        """The same object until there are more, and cheap enough to call before every claim."""
        counts = (len(sys.modules), declared.count())
        # A module that another thread was still importing changes neither count when it is done.
        if counts != self._counts or time.monotonic() - self._scanned_at >= RESCAN_SECONDS:
            found = self._in_modules()
            if counts != self._counts:
                found.update(task.module_path for task in declared.all_tasks())
            self._counts, self._scanned_at = counts, time.monotonic()
            if not found <= self._paths:
                self._paths |= found
        return self._paths

    def _in_modules(self) -> set[str]:
        """Other backends do not tell Deck of their tasks, which `using(backend=...)` can send."""
        found: set[str] = set()
        for name, module in sys.modules.copy().items():
            # `isinstance` and `vars` would load lazy objects and lazy modules.
            if not issubclass(type(module), ModuleType):
                continue
            contents = object.__getattribute__(module, "__dict__")
            if self._sizes.get(name) != len(contents):
                self._sizes[name] = len(contents := contents.copy())
                found.update(
                    value.module_path
                    for value in contents.values()
                    if issubclass(type(value), Task) and declared.find(value.module_path)
                )
        return found
