import click

from deck_client.ctl.deck import Answer, Deck, with_deck


@click.command("end-trial")
@click.argument("queue", required=False)
@click.option("--task", metavar="NAME", help="A task, in place of a queue.")
@click.option("--group", metavar="NAME", help="A group, in place of a queue.")
@click.option("--reason", metavar="TEXT", help="Kept in the audit.")
@with_deck
def end_trial(
    deck: Deck, queue: str | None, task: str | None, group: str | None, reason: str | None
) -> None:
    """Let what is on trial run at its usual limits. Its pauses stay."""
    if [queue, task, group].count(None) != 2:
        raise click.UsageError("Name one queue, --task or --group.")
    body = {"task_queue": queue, "task": task, "group": group, "reason": reason}
    answer = deck.ask("POST", "/api/trials/end", body)
    deck.show(answer, [answer["message"], *listed(answer)])


def listed(answer: Answer) -> list[str]:
    said = [f"  {trial['sentence']}" for trial in answer["trials"]]
    return ["", "On trial:", *said] if said else []
