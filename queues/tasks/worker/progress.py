"""Carries tasks' progress to the database, on the reporter's thread and so outside their own
transactions."""

from collections.abc import Iterable

from django.db import Error

from queues.dispatch import job_progress
from queues.errors import SchemaOutdated
from queues.tasks.worker.logs import log
from queues.tasks.worker.runs import Run


class ProgressSaver:
    def __init__(self) -> None:
        self.saved: dict[tuple[int, int], job_progress.Reported] = {}
        self.failing = False

    def save(self, runs: Iterable[Run]) -> None:
        """One statement for all that has changed, and none if nothing has."""
        latest = {(run.lease.id, run.lease.attempt): run.progress for run in runs if run.progress}
        changed = {key: one for key, one in latest.items() if one != self.saved.get(key)}
        try:
            if changed:
                job_progress.save(changed)
        except (Error, SchemaOutdated) as error:  # Jobs' reports must not wait for a bar.
            if not self.failing:
                log.warning("progress_delayed", error=type(error).__name__)
            self.failing = True
        else:
            self.saved, self.failing = latest, False
