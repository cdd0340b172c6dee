import click

from deck_client.connection import segment
from deck_client.ctl.deck import Answer, Deck, reason_option, with_deck
from deck_client.ctl.wording import utc_minute

_task = click.argument("task")


@click.group()
def schedules() -> None:
    """See recurring tasks, run one now, or switch one off. TASK is a task's whole path."""


@schedules.command("list")
@with_deck
def list_schedules(deck: Deck) -> None:
    """Show each schedule's last outcome and next time."""
    answer = deck.request("GET", "/api/task-schedules")
    lines = [line for schedule in answer["schedules"] for line in _lines(schedule)]
    deck.show(answer, lines or [f"No task has a schedule in namespace {answer['namespace']}."])


@schedules.command("run-now")
@_task
@reason_option
@with_deck
def run_now(deck: Deck, task: str, reason: str | None) -> None:
    """Enqueue one job, unless the last has yet to start."""
    _change(deck, task, "run-now", reason)


@schedules.command("switch-off")
@_task
@reason_option
@with_deck
def switch_off(deck: Deck, task: str, reason: str | None) -> None:
    """Make no more jobs until it is switched on."""
    _change(deck, task, "switch-off", reason)


@schedules.command("switch-on")
@_task
@reason_option
@with_deck
def switch_on(deck: Deck, task: str, reason: str | None) -> None:
    """Make jobs again, from the next occurrence."""
    _change(deck, task, "switch-on", reason)


def _change(deck: Deck, task: str, action: str, reason: str | None) -> None:
    if not task.strip():
        raise click.UsageError("The task's name is blank.")
    answer = deck.ask("POST", f"/api/task-schedules/{segment(task)}/{action}", {"reason": reason})
    schedule = answer["schedule"]
    deck.show(answer, [*deck.outcome(schedule["task_queue"], answer), *_lines(schedule)])


def _lines(schedule: Answer) -> list[str]:
    jobs = filter(None, [schedule["last_outcome"], schedule["unfinished_job"]])
    details = [*schedule["notes"], *(job["message"] for job in jobs)]
    if schedule["next_at"]:
        details.append(f"Next: {utc_minute(schedule['next_at'])}")
    heading = f"{schedule['task']} ({schedule['status']}): {schedule['schedule']}"
    return [heading, *(f"  {line}" for line in details)]
