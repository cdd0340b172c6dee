"""Imported by a real worker whose test is about what follows an ignored stop, not about when."""

from queues.tasks.worker import watcher

watcher.STOP_WITHIN_SECONDS = 1
