"""A backend for Django's tasks framework, and its worker."""

from queues.tasks.backend import DeckBackend, enqueue_many
from queues.tasks.decorator import task
from queues.tasks.stopping import Snooze, shutting_down, stop_requested

__all__ = ["DeckBackend", "Snooze", "enqueue_many", "shutting_down", "stop_requested", "task"]
