import itertools
import random

import click
import pytest
from deck_client.ctl import values
from django.core.exceptions import ImproperlyConfigured

from queues import conf, durations
from queues.errors import Invalid
from tests.support.deck import add_jobs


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


def test_deckctl_reads_each_duration_as_the_server_does():
    def reading(parse, text):
        try:
            return parse(text)
        except (Invalid, click.BadParameter) as error:
            return str(error)

    parts = ["", "0", "1", "90", "1.5", "-5", ":30", ":00", " ", "s", "m", " MIN", "h", "d", "x"]
    for text in ["1" * 99 + "s", *map("".join, itertools.product(parts, repeat=3))]:
        assert reading(values.seconds, text) == reading(durations.parse, text), text


def test_a_duration_out_of_range_is_answered_in_units_that_its_field_takes(me, deckctl, api):
    add_jobs()
    form = me.open("queue", queue="default").follow("Change limits")
    refused = form.press("Review changes", zombie_timeout_seconds="2s")
    assert "must be from 5s to 1d." in refused.text()

    assert "at least 5s." in deckctl("limits", "q", "--zombie-timeout", "2s", code=1).output
    said = deckctl("pause", "q", "--for", "31d", code=1).output
    assert "The duration field must not be greater than 30d." in said

    assert "greater than 86400." in api().limit(zombie_timeout_seconds=10**6, status=422)["message"]
