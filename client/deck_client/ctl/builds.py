import click

from deck_client.ctl import listing, wording
from deck_client.ctl.deck import Answer, Deck, connection_options, options, reason_option, with_deck

HEADINGS = ("QUEUE", "BUILD", "STATE", "LIVE", "SILENT")

_choice = options(
    click.argument("queue"),
    click.argument("build", required=False),
    click.option("--unversioned", is_flag=True, help="The workers that name no build."),
    reason_option,
)


@click.group(invoke_without_command=True)
@listing.queue_option
@connection_options
@click.pass_context
def builds(context: click.Context, /, queue: str | None, **given: str | bool | None) -> None:
    """Show the builds that serve each queue, or drain one."""
    stated = {name: one for name, one in given.items() if one not in (None, False)}
    context.obj = (context.obj or {}) | stated
    if context.invoked_subcommand is None:
        context.invoke(list_builds, queue=queue)
    elif queue is not None:
        raise click.UsageError(f"Name the queue after {context.invoked_subcommand}.")


@builds.command("list")
@listing.queue_option
@with_deck
def list_builds(deck: Deck, queue: str | None) -> None:
    """Show the builds, which `deckctl builds` alone does too."""
    answer = listing.read(deck, "/api/builds", {"queue": queue})
    rows = list(map(_row, answer["builds"]))
    lines = wording.table([HEADINGS, *rows], left=3) if rows else ["No Django or HTTP worker."]
    deck.show(answer, [f"Builds of {deck.name(queue)}", "", *lines, *wording.unknown_name(answer)])


@builds.command()
@_choice
@with_deck
def drain(deck: Deck, queue: str, build: str | None, unversioned: bool, reason: str | None) -> None:
    """Give this build's workers no new job from the queue."""
    _change(deck, "drain", queue, build, unversioned, reason)


@builds.command()
@_choice
@with_deck
def resume(
    deck: Deck, queue: str, build: str | None, unversioned: bool, reason: str | None
) -> None:
    """Give this build's workers jobs again."""
    _change(deck, "resume", queue, build, unversioned, reason)


def _change(
    deck: Deck, action: str, queue: str, build: str | None, unversioned: bool, reason: str | None
) -> None:
    # A script's unset variable must not come to mean the unversioned workers.
    if unversioned == bool(build and build.strip()):
        raise click.UsageError("Name a build or give --unversioned, but not both.")
    body = {"build_id": build, "reason": reason}
    answer = deck.ask("POST", deck.path(queue, f"/build-ids/{action}"), body)
    # The list shows a misspelt build, which has no workers, and whether any other is left.
    rows = list(map(_row, listing.read(deck, "/api/builds", {"queue": queue})["builds"]))
    lines = wording.table([HEADINGS, *rows], left=3) if rows else []
    deck.show(answer, [*deck.outcome(queue, answer), *lines, *wording.unknown_name(answer)])


def _row(build: Answer) -> list[str]:
    return [
        build["task_queue"],
        build["build_id"] or "(unversioned)",
        build["rollout_status"].replace("stale_only", "silent"),
        str(build["active_worker_count"] + build["draining_worker_count"]),
        str(build["stale_worker_count"]),
    ]
