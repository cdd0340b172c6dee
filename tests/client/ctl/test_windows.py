import re
import shlex

from queues.models import Window
from tests.support.deck import add_jobs, take
from tests.support.manual import examples


def test_the_documented_commands_run(deckctl):
    session = examples("docs/windows.md", "console")[0]
    commands = re.findall(r"^\$ deckctl (.*)", session, re.MULTILINE)
    nightly, once, listing, removal = map(shlex.split, commands)
    deckctl(*nightly)
    deckctl(*once)
    listed = deckctl(*listing).output
    assert '"reports": at 22:00 every day, until 04:00 (Europe/Berlin)' in listed
    assert "Next: 2040-01-31 22:00 UTC to 2040-01-31 23:30 UTC" in listed
    deckctl(*removal[:-1], str(Window.objects.get(queue=None).id))
    assert "2040" not in deckctl(*listing).output


def test_removing_an_open_window_says_how_to_end_it(deckctl, daily):
    add_jobs()
    said = deckctl("windows", "remove", str(daily(-10).id), "--reason", "a & b").output
    assert take() == []
    deckctl("resume", "default", "--key", re.search(r"--key (\S+)", said)[1])
    assert len(take()) == 1
    assert "No windows are planned" in deckctl("windows", "list").output


def test_a_mistake_names_its_cause_and_adds_nothing(deckctl):
    add = ("windows", "add", "--time-zone", "UTC", "--for", "5m", "--cron")
    assert "at most hourly" in deckctl(*add, "*/5 * * * *", "mail", code=1).output
    deckctl(*add, "0 * * * *", "", code=1)
    deckctl(*add, "0 * * * *", code=2)
    assert not Window.objects.exists()


def test_a_window_that_leaves_no_gap_is_added_with_a_warning(deckctl):
    add = ("windows", "add", "mail", "--time-zone", "UTC", "--cron", "0 22 * * *", "--for")
    assert "leaves no gap" in deckctl(*add, "24h").output
    assert "leaves no gap" not in deckctl(*add, "23h").output
