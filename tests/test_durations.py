import random

import pytest
from django.core.exceptions import ImproperlyConfigured

from queues import conf, durations
from queues.errors import Invalid


@pytest.mark.parametrize("text", ["15m", "15 min", " 15M\r\n", "15\u00a0minutes", "0.25H", "900s"])
def test_what_people_type_gives_the_same_duration(text):
    assert durations.parse(text) == 900


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("90", "Add a unit"),
        ("1:30", "hours or minutes"),
        ("-5m", "at least 1"),
        ("1.5s", "whole number"),
        ("", "not a duration"),
        ("1.2.3h", "not a duration"),
        ("soon", "not a duration"),
        ("1" * 99 + "s", "at most 60"),
    ],
)
def test_anything_else_gets_a_message(text, message):
    with pytest.raises(Invalid, match=message):
        durations.parse(text)


def test_a_shown_duration_can_be_typed_back():
    chance = random.Random(1)
    for seconds in (chance.randint(1, 10 ** chance.randint(1, 7)) for _ in range(300)):
        assert durations.parse(durations.exact(seconds)) == seconds


def test_settings_take_seconds_or_durations_and_name_themselves_when_wrong(settings):
    assert conf.pause_durations() == [15, 60, 300, 900]
    settings.DECK_PAUSE_DURATIONS = " 30, 2 MIN ,1h,"
    assert conf.pause_durations() == [30, 120, 3600]
    settings.DECK_ZOMBIE_TIMEOUT = 4
    with pytest.raises(ImproperlyConfigured, match="DECK_ZOMBIE_TIMEOUT must be from 5s"):
        conf.zombie_timeout()
