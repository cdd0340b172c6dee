"""`deckctl jobs` and `deckctl failures`."""

import re

import click

from deck_client.ctl import confirming, job_wording, listing, wording
from deck_client.ctl.deck import Answer, Deck, options, reason_option, with_deck
from deck_client.ctl.listing import filter_option
from deck_client.ctl.repairs import carry_out
from deck_client.errors import DeckError

STATES = "scheduled, waiting, running, succeeded, failed or cancelled"
EXIT_CODES = """
\b
The exit code is
  0  every job was done
  3  some were skipped or left out
  4  someone stopped it
  5  no job matched
  6  it was not confirmed
"""

_filters = options(
    listing.queue_option,
    filter_option("task", "NAME", "The task's name."),
    filter_option("group", "GROUP", "The jobs' group."),
    filter_option("error", "TYPE", "The type of the latest error."),
    listing.period_options,
)
_argument = filter_option(
    "argument", "VALUE", "A value in the arguments, such as 4711 or user=ada. For operators."
)


@click.group()
def jobs() -> None:
    """Find jobs, and retry, cancel, run or purge them."""


@jobs.command("list")
@filter_option("state", "STATE", f"{STATES.capitalize()}. Default: the most urgent.")
@_filters
@_argument
@listing.limit_option
@with_deck
def list_jobs(deck: Deck, limit: int, **filters: str | None) -> None:
    """Show the jobs in one state: finished ones newest first, and others as they are due."""

    def onward(page: Answer) -> listing.Filters:
        return {"state": page["state"], "after": page["next"]} if page["next"] else {}

    answer = listing.read_pages(deck, "/api/jobs", filters, limit, "jobs", onward)
    heading = f"{answer['state'].capitalize()} jobs of {deck.name(answer['task_queue'])}"
    lines = [heading, "", *job_wording.rows(answer), *answer["notes"]]
    deck.show(answer, lines + wording.unknown_name(answer))


@jobs.command()
@click.argument("known_as", metavar="ID")
@with_deck
def show(deck: Deck, known_as: str) -> None:
    """Show one job, by its id, its Django result id or its reference."""
    if re.fullmatch(r"[0-9]{1,18}", job_id := known_as.strip()) is None:
        if not (found := listing.read(deck, "/api/jobs/find", {"id": known_as})["jobs"]):
            raise DeckError(f'No job in {deck.place} has the id or reference "{known_as}".')
        job_id = found[0]["id"]
    answer = deck.request("GET", f"/api/jobs/{job_id}")
    deck.show(answer, job_wording.details(answer))


def _action(name: str, summary: str, states: str, usual: str | None = None) -> None:
    @jobs.command(name, help=f"{summary}\n\nGive ids, or filters.", epilog=EXIT_CODES)
    @click.argument("ids", metavar="[ID]...", nargs=-1, type=click.IntRange(0))
    @filter_option("state", "STATE", f"{states}." + (f" Default: {usual}." if usual else ""))
    @_filters
    @_argument
    @reason_option
    @click.option("--dry-run", is_flag=True, help="Show the preview, and change nothing.")
    @confirming.yes_option
    @with_deck
    def act(
        deck: Deck,
        ids: tuple[int, ...],
        reason: str | None,
        dry_run: bool,
        yes: bool,
        **filters: str | None,
    ) -> None:
        # A script's empty list of ids must not come to mean every job.
        if bool(ids) == bool(given := listing.given(filters)):
            raise click.UsageError("Give job ids or filters such as --state, but not both.")
        if given and not (usual or "state" in given):
            raise click.UsageError(f"Add --state: {states.lower()}.")
        which = {"job_ids": ids} if ids else {"filter": {"state": usual, **given}}
        carry_out(deck, {"action": name.replace("-", "_"), **which}, reason, yes, dry_run)


_action("retry", "Run jobs again from their beginning.", "Failed or cancelled", "failed")
_action("cancel", "Cancel jobs. Running ones are asked to stop.", "Scheduled, waiting or running")
_action("run-now", "Make scheduled jobs due now.", "Only scheduled", "scheduled")
_action("purge", "Delete finished jobs for good. For admins.", "Succeeded, failed or cancelled")


@click.command()
@_filters
@with_deck
def failures(deck: Deck, **filters: str | None) -> None:
    """Show failures by queue, task and type of error."""
    answer = listing.read(deck, "/api/failures", filters)
    lines = [f"Failures of {deck.name(answer['task_queue'])}", "", *job_wording.failures(answer)]
    deck.show(answer, lines + answer["notes"] + wording.unknown_name(answer))
