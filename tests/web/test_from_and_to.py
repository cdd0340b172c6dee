from datetime import UTC, datetime

import pytest

from queues.filters import fields as forms
from queues.filters.activity import Filters


@pytest.fixture(autouse=True)
def just_past_midnight_in_berlin(settings, monkeypatch):
    settings.TIME_ZONE = "Europe/Berlin"
    monkeypatch.setattr(forms, "now", lambda: datetime(2030, 1, 30, 23, 30, tzinfo=UTC))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("14:00", "2030-01-31 14:00+01:00"),
        (" 9:05 ", "2030-01-31 09:05+01:00"),
        ("14:00:30", "2030-01-31 14:00:30+01:00"),
        ("14:00 Europe/Berlin", "2030-01-31 14:00+01:00"),
        ("14:00 UTC", "2030-01-31 14:00+00:00"),
        ("24:00", "2030-02-01 00:00+01:00"),
        ("1:30:00 ago", "2030-01-30 23:00+01:00"),
        ("2030-01-02 22:00 Europe/Berlin", "2030-01-02 22:00+01:00"),
    ],
)
def test_a_time_of_day_is_today_in_the_sites_zone(typed, meant):
    form = Filters({"since": typed, "until": typed})
    assert form.is_valid(), form.errors
    assert form.cleaned_data["since"] == form.cleaned_data["until"] == datetime.fromisoformat(meant)


@pytest.mark.parametrize("page", ["activity", "jobs"])
def test_the_page_says_how_it_read_a_time(me, page):
    seen = me.open(page, state="failed", since="2030-01-02", until="14:00")
    assert seen.text("#id_since_helptext") == "2030-01-02 00:00 Europe/Berlin"
    assert seen.text("#id_until_helptext") == "Today at 14:00 Europe/Berlin"


def test_a_time_that_no_day_has_is_refused_as_it_was_typed():
    assert Filters({"since": "25:00"}).errors == {
        "since": ["'25:00' is not a time of day such as 14:00."]
    }
