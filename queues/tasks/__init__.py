"""A backend for Django's tasks framework, and its worker."""

from queues.tasks.backend import DeckBackend, enqueue_many
from queues.tasks.decorator import task
from queues.tasks.progress import report_progress
from queues.tasks.stopping import Snooze, shutting_down, stop_requested

__all__ = [
    "DeckBackend",
    "Snooze",
    "enqueue_many",
    "report_progress",
    "shutting_down",
    "stop_requested",
    "task",
]
