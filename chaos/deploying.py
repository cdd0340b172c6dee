"""A rolling deploy, with jobs of a new task sent while old workers still serve."""

from chaos import new_tasks, plan, tasks
from chaos.load import Load
from chaos.processes import Fleet, Process

NEW_RELEASE = ["--import", new_tasks.__name__]


def deploy(fleet: Fleet, load: Load) -> None:
    for worker in fleet.django:
        if worker.more_arguments:  # Roll back the last one first.
            _replace(worker, [])
    for worker in fleet.django:
        load.insist(
            [
                task.using(queue_name=queue)
                for queue in (*plan.DJANGO_QUEUES, plan.STAGED_QUEUE)
                for task in (new_tasks.added, new_tasks.added, tasks.on_thread)
            ]
        )
        _replace(worker, NEW_RELEASE)


def _replace(worker: Process, release: list[str]) -> None:
    worker.stop()
    worker.more_arguments = release
    worker.start()
