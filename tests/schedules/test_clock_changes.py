"""Windows on the nights when the clocks change, from the preview to the claim."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from queues.controls.windows import add_window
from queues.db.queries import now
from queues.schedules import occurrences, parsing
from tests.support.deck import add_jobs, backdate, operator, take, target

BERLIN = ZoneInfo("Europe/Berlin")


def next_change(month):
    """The last Sunday of March or October."""
    lasts = (date(now().year + ahead, month, 31) for ahead in range(3))
    sundays = (last - timedelta(days=last.isoweekday() % 7) for last in lasts)
    return next(day for day in sundays if day > now().date() + timedelta(days=2))


@pytest.fixture(autouse=True)
def _both_changes_in_reach(monkeypatch):
    monkeypatch.setattr(occurrences, "HORIZON", timedelta(days=380))


def previewed(me, cron, end):
    typed = {"target": "*", "repeats": "cron", "cron": cron, "end": end}
    return me.open("add_window").press("Preview", time_zone=BERLIN.key, **typed)


@pytest.mark.parametrize(
    ("cron", "end", "spring", "autumn"),
    [
        ("0 22 * * *", "04:00", "forward 1h, so it lasts 5h", "back 1h, so it lasts 7h"),
        ("0 22 * * *", "6h", "so it closes at 05:00", "so it closes at 03:00"),
        ("0 */2 * * *", "30m", "skip 02:00, so it does not open then", "it opens at both"),
        ("0 22 * * *", "23h", "no gap before the next", "so it closes at 20:00"),
    ],
)
def test_the_preview_lists_both_nights(me, cron, end, spring, autumn):
    seen = previewed(me, cron, end)
    assert spring in seen.text(".occurrences")
    assert autumn in seen.text(".occurrences")
    assert len(seen.texts(".occurrences tr")) < 20
    assert not seen.text("#no-gap")


@pytest.mark.parametrize(("cron", "end"), [("0 22 * * *", "22:00"), ("0 * * * *", "1h")])
def test_the_preview_warns_of_a_window_that_leaves_no_gap(me, cron, end):
    seen = previewed(me, cron, end)
    assert "leaves no gap" in seen.text("#no-gap")
    assert len(seen.texts(".occurrences tr")) < 25


@pytest.mark.parametrize(
    ("month", "end", "hours"),
    [
        (3, {"until": "04:00"}, 5),
        (10, {"until": "04:00"}, 7),
        (3, {"duration": "6h"}, 6),
        (10, {"duration": "6h"}, 6),
    ],
)
def test_no_job_is_claimed_while_a_window_is_open_across_a_clock_change(month, end, hours):
    schedule = parsing.parse(time_zone=BERLIN.key, cron="0 22 * * *", **end)
    add_window(operator, target(), schedule)
    add_jobs(10)
    eve = next_change(month) - timedelta(days=1)
    opens = datetime.combine(eve, time(22), BERLIN).astimezone(UTC)
    shifted = 0

    def starts(minutes):
        """Moves the stored occurrences, so that it is now this long after the opening."""
        nonlocal shifted
        seconds = round((opens + timedelta(minutes=minutes) - now()).total_seconds())
        backdate("dw_task_queue_pauses", seconds - shifted, "paused_at", "deadline")
        shifted = seconds
        return bool(take())

    moments = [-2, 2, 4 * 60 + 30, hours * 60 - 2, hours * 60 + 2]
    assert [starts(minutes) for minutes in moments] == [True, False, False, False, True]
