"""`deckctl jobs`, `repairs` and `failures`."""

import json
import os
import pty
import subprocess
import sys

import pytest
from deck_client.ctl.deck import Deck
from deck_client.errors import Unreachable

from queues.controls import pauses, previews, repairs
from queues.models import AuditEntry, FinishedJob, Job, Repair
from queues.sweep import steps
from tests.support import deck
from tests.support.repairs import failed, scheduled

pytestmark = pytest.mark.slow

ESCAPE = "\x1b]0;owned\x07\x9b2J\r"


def interrupt():
    raise KeyboardInterrupt


def test_the_list_reads_page_after_page_up_to_its_limit(deckctl, monkeypatch):
    jobs = failed(7, "mail")
    monkeypatch.setattr("deck_client.ctl.listing.LARGEST_PAGE", 2)
    said = deckctl("jobs", "list", "--queue", "mail", "--limit", "5").stdout
    assert said.count("builtins.ValueError: it broke") == 5 and "More may match" in said
    answer = json.loads(deckctl("jobs", "list", "--state", "failed", "--json").stdout)
    assert sorted(job["id"] for job in answer["jobs"]) == jobs


def test_jobs_are_found_and_retried_by_a_value_in_their_arguments(deckctl):
    [match], _ = failed(payload='["Zo\\u00eb"]', task="shop.bill"), failed()
    answer = json.loads(deckctl("jobs", "list", "--argument", "zoë", "--json").stdout)
    assert [job["id"] for job in answer["jobs"]] == [match]
    assert (
        "Did you mean shop.bill?" in deckctl("jobs", "retry", "--task=bill", "--yes", code=5).output
    )
    assert (
        "Their arguments match zoë." in deckctl("jobs", "retry", "--argument=zoë", "--yes").output
    )
    assert Job.objects.get().id == match


def test_nobodys_text_can_steer_the_terminal(deckctl):
    name = f"x{ESCAPE}y"
    [job] = failed(1, name, kind=name, message=name, task=name, group=name, reference=name)
    pauses.pause(deck.colleague, deck.target(name), reason=name)
    for command in (
        ["jobs", "list"],
        ["jobs", "show", name],
        ["failures"],
        ["jobs", "retry", "--task", name, "--reason", name, "--yes"],
        ["jobs", "show", str(job)],
        ["activity"],
    ):
        said = deckctl(*command).output
        assert r"\x1b]0;owned" in said and said.replace("\n", "").isprintable(), command


def test_it_asks_and_then_acts_only_on_what_it_showed(deckctl, answering):
    jobs = failed(2)
    answering(False)
    assert "Retry 2 jobs in namespace" in deckctl("jobs", "retry", "--state=failed", code=6).stderr
    assert not Job.objects.exists()
    answering(True, first=failed)
    assert (
        deckctl("jobs", "retry", "--state=failed", "--reason=fixed").stdout == "Retried 2 jobs.\n"
    )
    assert sorted(Job.objects.values_list("id", flat=True)) == jobs
    entry = AuditEntry.objects.get(action="retry")
    assert (entry.entrance, entry.reason) == ("deckctl", "fixed")


def test_a_pause_that_ends_while_it_asks_stops_it(deckctl, answering):
    failed(2)
    pauses.pause(deck.colleague, deck.target())
    answering(True, first=lambda: pauses.resume(deck.colleague, deck.target()))
    assert "nothing was done" in deckctl("jobs", "retry", "--state=failed", code=1).stderr
    assert not Job.objects.exists()


def test_a_mistake_or_a_missing_terminal_sends_nothing(deckctl, site):
    for mistake in (
        ["retry", "--state", "failed"],
        ["retry", "--yes"],
        ["retry", "--yes", "--queue", ""],
        ["retry", "--yes", "--queue", "a", "--queue", "b"],
        ["retry", "--yes", "1", "--queue", "a"],
        ["cancel", "--yes", "--queue", "a"],
    ):
        deckctl("jobs", *mistake, code=2)
    assert not site.runs


def test_the_exit_code_says_how_much_was_done(deckctl):
    [job] = scheduled()

    def result(*words, code):
        return json.loads(deckctl("jobs", *words, "--json", code=code).stdout)["result"]

    assert result("run-now", "--queue=default", "--dry-run", "--yes", code=0) == "previewed"
    assert result("run-now", "--queue=default", "--yes", code=0) == "done"
    assert result("run-now", "--queue=default", "--yes", code=5) == "no_jobs"
    assert result("cancel", str(job), str(job + 1), "--yes", code=3) == "partly_done"


def test_a_purge_takes_the_typed_name(deckctl, answering, make_token):
    failed(2, "mail")
    purge, admin = ["jobs", "purge", "--state=failed"], make_token("admin")
    assert "admin role" in deckctl(*purge, "--yes", code=1).stderr
    answering("y")
    deckctl(*purge, code=6, DECK_TOKEN=admin)
    answering(" mail ")
    deckctl(*purge, DECK_TOKEN=admin)
    assert not FinishedJob.objects.exists()


def test_ctrl_c_says_that_the_repair_goes_on_and_how_to_stop_it(deckctl, small_batches, meanwhile):
    failed(25)
    meanwhile(lambda: None, lambda: None, interrupt, module="repairs")
    said = deckctl("jobs", "retry", "--state=failed", "--yes", code=130).stderr
    assert "Interrupted. Retried 10 jobs. Deck goes on with it." in said
    assert said.count("No process has run the sweep") == 1
    assert "Retry 25 jobs" in deckctl("repairs", "list").stdout
    assert "Left 15 untouched" in deckctl(*said.split("it: deckctl ")[1].split()).stdout


def test_it_follows_a_repair_through_an_outage_until_it_ends(
    deckctl, small_batches, meanwhile, monkeypatch
):
    def unreachable(*args, **kwargs):
        raise Unreachable("Cannot reach Deck")

    failed(25)
    meanwhile(
        lambda: monkeypatch.setattr(Deck, "request", unreachable),
        lambda: (monkeypatch.delattr(Deck, "request"), steps.run_all()),
        module="repairs",
    )
    assert deckctl("jobs", "retry", "--state=failed", "--yes").stdout == "Retried 25 jobs.\n"
    meanwhile(
        lambda: repairs.stop(deck.colleague, "default", Repair.objects.latest("id").id),
        module="repairs",
    )
    said = deckctl("jobs", "cancel", "--state=waiting", "--yes", code=4).stdout
    assert "Left 15 untouched.\non-call stopped it." in said


def test_jobs_beyond_one_previews_reach_are_not_called_done(deckctl, monkeypatch):
    failed(3)
    monkeypatch.setattr(previews, "MOST_JOBS", 2)
    assert "Repeat the action" in deckctl("jobs", "retry", "--state=failed", "-y", code=3).stdout


def test_on_a_real_terminal_it_asks(deckctl):
    [job], (ours, theirs) = failed(), pty.openpty()
    command = [sys.executable, "-m", "deck_client.ctl", "jobs", "retry", str(job)]
    os.write(ours, b"y\n")
    try:
        options = {"env": os.environ | deckctl.env, "stdin": theirs, "stderr": theirs}
        assert f"Retried job {job}.".encode() in subprocess.check_output(command, **options)
        assert f"Retry job {job}? [y/N]".encode() in os.read(ours, 4096)
    finally:
        os.close(ours), os.close(theirs)
