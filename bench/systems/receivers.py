"""An empty receiver on each of the framework's signals, as an error tracker would add."""

from django.dispatch import receiver
from django.tasks.signals import task_enqueued, task_finished, task_started


@receiver([task_enqueued, task_started, task_finished])
def ignore(**kwargs: object) -> None:
    pass
