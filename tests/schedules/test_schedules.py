from datetime import UTC, datetime
from itertools import islice

import pytest

from queues.errors import Invalid
from queues.schedules.parsing import parse

BERLIN = "Europe/Berlin"


def upcoming(after, count, **typed):
    schedule = parse(**{"time_zone": BERLIN} | typed)
    return list(islice(schedule.opening_after(datetime.fromisoformat(after)), count))


def local(occurrence):
    zone = parse(time_zone=BERLIN, cron="0 0 * * *", duration="1m").zone
    return tuple(
        f"{at.astimezone(zone):%d %H:%M %Z}" for at in (occurrence.opens, occurrence.closes)
    )


@pytest.mark.parametrize(
    ("after", "hours", "changed"),
    [
        ("2030-03-29T12:00Z", [6, 5, 6], ("30 22:00 CET", "31 04:00 CEST")),
        ("2030-10-25T12:00Z", [6, 7, 6], ("26 22:00 CEST", "27 04:00 CET")),
    ],
)
def test_a_nightly_window_keeps_its_local_times_across_a_clock_change(after, hours, changed):
    nights = upcoming(after, 3, cron="0 22 * * *", until="04:00")
    assert [night.seconds / 3600 for night in nights] == hours
    assert local(nights[1]) == changed


def test_a_duration_is_elapsed_time_whatever_the_clocks_do():
    [night] = upcoming("2030-03-30T12:00Z", 1, cron="0 22 * * *", duration="6h")
    assert local(night) == ("30 22:00 CET", "31 05:00 CEST")


@pytest.mark.parametrize(
    ("after", "cron", "until", "times", "note"),
    [
        ("03-30", "30 2 * * *", "04:00", ("31 03:00 CEST", "31 04:00 CEST"), "opens at 03:00"),
        ("03-30", "0 2 * * *", "03:00", ("31 03:00 CEST", "31 04:00 CEST"), "usual length"),
        ("03-30", "0 1 * * *", "02:30", ("31 01:00 CET", "31 03:30 CEST"), "closes at 03:30"),
        ("10-26", "30 2 * * *", "04:00", ("27 02:30 CEST", "27 04:00 CET"), "at the first"),
        ("10-26", "0 1 * * *", "02:30", ("27 01:00 CEST", "27 02:30 CET"), "at the second"),
    ],
)
def test_a_skipped_or_repeated_time_still_holds_and_says_how(after, cron, until, times, note):
    night, following = upcoming(f"2030-{after}T12:00Z", 2, cron=cron, until=until)
    assert local(night) == times
    assert note in night.note
    assert following.note == ""


def test_an_hourly_window_opens_in_both_passes_of_a_repeated_hour():
    hours = upcoming("2030-10-26T23:30Z", 3, cron="0 * * * *", duration="5m")
    assert [local(hour)[0] for hour in hours] == ["27 02:00 CEST", "27 02:00 CET", "27 03:00 CET"]


def test_the_second_pass_of_a_repeated_hour_does_not_bring_back_the_first():
    [night] = upcoming("2030-10-27T01:10Z", 1, cron="30 2 * * *", duration="5m")
    assert local(night)[0] == "28 02:30 CET"


@pytest.mark.parametrize(
    "typed",
    [
        {"start": "2030-01-31 22:00", "until": "02:00"},
        {"start": " 2030-01-31t22:00\r\n", "until": "2:00", "time_zone": " europe/berlin "},
        {"start": "2030-01-31T21:00:00Z", "duration": "4H"},
        {"start": "2030-01-31  22:00", "until": "2030-02-01 02:00"},
    ],
)
def test_one_window_can_be_typed_in_several_ways(typed):
    schedule = parse(**{"time_zone": BERLIN} | typed)
    assert (schedule.once_at, schedule.duration_seconds) == (
        datetime(2030, 1, 31, 21, tzinfo=UTC),
        4 * 3600,
    )
    assert str(schedule) == "once on 2030-01-31 at 22:00, for 4h (Europe/Berlin)"


@pytest.mark.parametrize(
    ("typed", "field", "says"),
    [
        ({"start": "2030-03-31 02:30"}, "start", "clocks skip it"),
        ({"start": "2030-10-27 02:30"}, "start", "02:30+02:00 or 2030-10-27 02:30+01:00"),
        ({"start": "2030-10-26 22:00", "until": "02:30", "duration": ""}, "until", "twice"),
        (
            {"start": "2030-01-02 10:00", "until": "2030-01-01 10:00", "duration": ""},
            "until",
            "after",
        ),
        ({"start": "2030-01-31"}, "start", "date and time"),
        ({"start": "2030-02-30 10:00"}, "start", "date and time"),
        ({"start": "9999-12-31 23:59"}, "start", "date and time"),
        ({"start": "2030-01-31 22:00", "cron": "0 0 * * *"}, "start", "not both"),
        ({"cron": "*/30 * * * *"}, "cron", "at most hourly"),
        ({"cron": "* 0 0 * * *"}, "cron", "five fields"),
        ({"cron": "0 25 * * *"}, "cron", "Bad hour"),
        ({"cron": "0 0 30 2 *"}, "cron", "day-of-month"),
        ({"cron": "0 0 */31 2 MON#5"}, "cron", "never"),
        ({"cron": "0 * * * *", "duration": "61m"}, "duration", "before it opens again"),
        ({"cron": "0 1,3 * * *", "until": "04:00", "duration": ""}, "until", "opens again"),
        ({"cron": "0 0 * * *", "until": "4", "duration": ""}, "until", "time of day"),
        ({"cron": "0 0 * * *", "until": "04:00"}, "until", "not both"),
        ({"cron": "0 0 1 1 *", "duration": "31d"}, "duration", "30 days"),
        ({"cron": "0 0 * * *", "time_zone": "Berlin"}, "time_zone", "Europe/Berlin"),
        ({"cron": "0 0 * * *", "time_zone": "localtime"}, "time_zone", "time zone"),
    ],
)
def test_a_schedule_that_cannot_be_kept_is_refused_with_the_cause(typed, field, says):
    with pytest.raises(Invalid) as refusal:
        parse(**{"time_zone": BERLIN, "duration": "10m"} | typed)
    assert refusal.value.field == field
    assert says in str(refusal.value)
