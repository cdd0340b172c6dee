import click

from deck_client.ctl import narrow_wording, trials, wording
from deck_client.ctl.deck import Answer, Deck, with_deck

HEADINGS = ("QUEUE", "STATE", "WAITING", "OLDEST", "RUNNING", "RATE", "WORKERS")


@click.command()
@click.argument("queue", required=False)
@with_deck
def status(deck: Deck, queue: str | None) -> None:
    """Show every queue or one, and what holds them."""
    answer = deck.ask("GET", "/api/task-queues" if queue is None else deck.path(queue))
    lines = [f"Status of {deck.name(queue)}", ""]
    deck.show(
        answer, lines + (_all(answer) if queue is None else _one(answer)) + trials.listed(answer)
    )


def _all(listing: Answer) -> list[str]:
    lines = ["No queues yet. One appears with its first job, worker or pause."]
    if listing["task_queues"]:
        lines = wording.table([HEADINGS, *map(_row, listing["task_queues"])], left=2)
    holds = wording.holds(listing)[1:] + wording.queue_holds(listing)
    holds += narrow_wording.holds(listing)
    lines += narrow_wording.table(listing)
    progress = [listing["progress"]] if listing["progress"] else []
    lines += _troubles(listing["task_queues"], listing["overdue_schedules"])
    return [*lines, "", "Holds:" if holds else "Nothing is held.", *holds, *progress]


def _one(queue: Answer) -> list[str]:
    lines = [*wording.table([HEADINGS, _row(queue)], left=2), *_troubles([queue], [])]
    lines += [
        f"  {gate['worker_id']}: {gate['broken']}" for gate in queue["gates"] if gate["broken"]
    ]
    if (limits := queue["limit_progress"]) and limits["unconfirmed"]:
        lines += ["", limits["message"]]
    lines += ["", *wording.holds(queue)]
    if queue["progress"]:
        lines.append(queue["progress"])
    if running := wording.running(queue):
        lines += ["Running:", *running]
    return lines + wording.unknown_name(queue)


def _troubles(queues: list[Answer], overdue_schedules: list[str]) -> list[str]:
    said = [
        f"  {one['visible_name']}: {each['sentence']}" for one in queues for each in one["troubles"]
    ]
    said += [
        f"  The schedule of {task} is overdue. See deckctl schedules list."
        for task in overdue_schedules
    ]
    return ["", "Needs attention:", *said] if said else []


def _rate(queue: Answer) -> str:
    rate, limits = wording.rate(queue["limits"]) or "-", queue["limit_progress"]
    return f"{rate} (not in force)" if limits and "rate_limit" in limits["not_in_force"] else rate


def _row(queue: Answer) -> list[str]:
    stats, running = queue["stats"], queue["running"]
    oldest = stats["approximate_backlog_age_seconds"]
    # Jobs that wait for their task or group have no age here, and a gate may report none.
    no_age = "-" if queue["waiting"]["count"] == 0 or queue.get("wait_known") else "unknown"
    return [
        queue["visible_name"],
        queue["summary"],
        queue["waiting"]["text"],
        no_age if oldest is None else wording.duration(oldest),
        " ".join(filter(None, [running["text"], running["against_cap"]])),
        _rate(queue),
        str(queue["admission"]["activity_tasks"]["active_worker_count"]),
    ]
