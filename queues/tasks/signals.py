"""Sends the framework's signals, each of which comes with one receiver that writes a log line."""

from __future__ import annotations

from typing import Any

from django.dispatch import Signal

from queues.tasks.compat import TaskResult, log_task_enqueued, log_task_finished, log_task_started

_LOGGERS = {id(log): log for log in (log_task_enqueued, log_task_started, log_task_finished)}


def only_logs(signal: Signal) -> bool:
    return all(entry[0][0] in _LOGGERS for entry in signal.receivers)


def send(signal: Signal, sender: type, result: TaskResult[Any], robust: bool = True) -> None:
    """Finding the receivers takes longer than a small job, so the usual one is called directly."""
    receivers = signal.receivers
    if len(receivers) == 1 and (log := _LOGGERS.get(receivers[0][0][0])):
        try:
            log(sender, result)
            return
        except Exception:
            pass  # A logging filter is broken. The framework knows how to report that.
    (signal.send_robust if robust else signal.send)(sender, task_result=result)
