import click

from deck_client.ctl import listing, wording
from deck_client.ctl.deck import Answer, Deck, reason_option, with_deck

HEADINGS = ("WORKER", "ENGINE", "STATE", "BUILD", "QUEUES", "LAST SEEN", "RUNNING")
MOST_QUEUES_NAMED = 4


@click.group()
def workers() -> None:
    """See who is working, and forget a worker or an engine that has gone."""


@workers.command("list")
@listing.queue_option
@listing.filter_option("match", "TEXT", 'Part of a name, host, build or engine, or "silent".')
@with_deck
def list_workers(deck: Deck, queue: str | None, match: str | None) -> None:
    """Show the workers, and the engines that have no gate connected."""
    answer = listing.read(deck, "/api/task-workers", {"queue": queue, "q": match})
    rows = [_row(one, answer["server_time"]) for one in answer["workers"]]
    lines = [f"Workers of {deck.name(queue)}", ""]
    lines += wording.table([HEADINGS, *rows], left=5) if rows else ["No worker matches."]
    lines += [
        f"  {one['worker_id']}: {one['broken']}" for one in answer["workers"] if one["broken"]
    ]
    if absent := answer["engines_without_gate"]:
        lines += ["", "No gate is connected, so a pause cannot be confirmed, for:"]
        lines += [f"  {one['engine']} on {one['task_queue']}" for one in absent]
    deck.show(answer, lines + wording.unknown_name(answer))


@workers.command()
@click.argument("worker", required=False)
@click.option("--engine", metavar="ENGINE", help="Forget celery, rq or kafka on --queue instead.")
@listing.filter_option("queue", "QUEUE", "For --engine.")
@reason_option
@with_deck
def forget(
    deck: Deck, worker: str | None, engine: str | None, queue: str | None, reason: str | None
) -> None:
    """Let pauses stop waiting for a silent worker, or for an engine that has no gate.

    Check first that it is really gone. This does not stop it, and if it still consumes, its
    queues will be shown as paused and drained all the same.
    """
    if worker and not (engine or queue):
        body = {"worker_id": worker, "reason": reason}
        answer = deck.ask("POST", "/api/task-workers/forget", body)
    elif engine and queue and worker is None:
        body = {"task_queue": queue, "engine": engine, "reason": reason}
        answer = deck.ask("POST", "/api/task-workers/forget-engine", body)
    else:
        raise click.UsageError("Name a worker, or give both --engine and --queue.")
    deck.show(answer, [f"In {deck.place}:", answer["message"]])


def _row(worker: Answer, now: str) -> list[str]:
    states = {
        "silent" if worker["silent"] else "live": True,
        "broken": worker["broken"],
        "retiring": worker["retiring_since"],
        "shutting down": worker["shutdown_at"],
        "draining": worker["draining_on"],
        "has not confirmed a hold": worker["unconfirmed_on"],
    }
    queues = worker["task_queues"]
    more = len(queues[MOST_QUEUES_NAMED:])
    return [
        worker["worker_id"],
        worker["engine"],
        ", ".join(word for word, applies in states.items() if applies),
        worker["build_id"] or "-",
        ", ".join(queues[:MOST_QUEUES_NAMED]) + (f" and {more:,} more" if more else ""),
        f"{wording.between(worker['last_seen_at'], now)} ago",
        worker["running"]["text"] + (f" of {worker['slots']:,}" if worker["slots"] else ""),
    ]
