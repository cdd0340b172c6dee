import html
import re
from datetime import timedelta

import pytest

from queues.controls.windows import add_window, remove_window
from queues.db.queries import now
from queues.models import Window
from queues.schedules import parsing
from tests.support.deck import add_jobs, operator, state, take, target
from tests.support.visitor import report_gate

ADD = "/windows/add/?namespace=default"
NIGHTLY = {"target": "*", "repeats": "cron", "cron": "30 2 * * *", "end": "04:00"}


@pytest.fixture(autouse=True)
def _signed_in(client, make_user):
    client.force_login(make_user())


def hidden(response):
    found = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', response.text)
    return {name: html.unescape(value) for name, value in found}


def test_nothing_is_added_until_the_preview_is_confirmed(client):
    preview = client.post(ADD, NIGHTLY | {"time_zone": "Europe/Berlin"})
    assert "The clocks skip 02:30, so it opens at 03:00." in preview.text
    assert not Window.objects.exists()
    for _ in range(2):
        assert client.post(ADD, hidden(preview) | {"reason": "backup"}).status_code == 302
    window = Window.objects.get()
    assert (window.queue, window.reason, f"{window.until:%H:%M}") == (None, "backup", "04:00")
    assert "At 02:30 every day, until 04:00 (Europe/Berlin)" in client.get("/windows/").text


@pytest.mark.parametrize(("queue", "caveat"), [("*", True), ("mail", True), ("plain", False)])
def test_the_preview_says_that_a_worker_with_no_gate_carries_on(client, queue, caveat):
    add_jobs(queue="mail"), add_jobs(queue="plain")
    typed = NIGHTLY | {"time_zone": "UTC", "target": queue}
    before = client.post(ADD, typed)
    report_gate("w1", "mail")
    assert "has a gate" not in before.text
    assert ("each Celery worker that has a gate" in client.post(ADD, typed).text) == caveat
    assert client.post(ADD, hidden(before)).status_code == (409 if caveat else 302)


def test_a_confirmation_is_good_only_for_the_window_that_was_previewed(client):
    preview = client.post(ADD, NIGHTLY | {"time_zone": "UTC"})
    assert client.post(ADD, hidden(preview) | {"end": "23:00"}).status_code == 409
    changing = client.post(ADD, hidden(preview) | {"change": ""})
    assert 'value="30 2 * * *"' in changing.text
    assert not Window.objects.exists()


@pytest.mark.parametrize("name", ["*", " a b ", "50%", "a\nb", "<b>"])
def test_a_window_that_is_open_says_so_and_holds_exactly_its_queue(client, name):
    add_jobs(queue=name)
    form = client.get("/windows/add/", {"queue": name}).context["form"]
    start = f"{now() - timedelta(minutes=5):%Y-%m-%d %H:%M}"
    preview = client.post(ADD, form.initial | {"start": start, "end": "1 hour"})
    assert "Add window and pause now" in preview.text
    client.post(ADD, hidden(preview))
    assert take(queue=name) == []
    assert state("another").holds == []


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"target": ""}, "target"),
        ({"cron": "*/5 * * * *"}, "cron"),
        ({"cron": ""}, "cron"),
        ({"end": "4"}, "end"),
        ({"end": "25:00"}, "end"),
        ({"time_zone": "Mars"}, "time_zone"),
        ({"repeats": "once", "start": "2020-01-01 10:00"}, "start"),
    ],
)
def test_a_mistake_is_shown_beside_its_field(client, typed, field):
    response = client.post(ADD, NIGHTLY | {"time_zone": "UTC"} | typed)
    assert response.status_code == 400
    assert re.findall(r'class="error" id="id_(\w+)_error"', response.text) == [field]


def test_removing_says_that_an_open_occurrence_stays(client, daily):
    url = f"/windows/{daily(-10).id}/remove/"
    step = client.get(url)
    assert "stays open" in step.text
    assert Window.objects.get().removed_at is None
    client.post(url, hidden(step))
    assert "Removed: it will not open again" in client.get("/windows/").text
    assert len(state().holds) == 1


def test_a_viewer_sees_windows_and_no_buttons(client, daily, make_user):
    daily(-10, reason="<b>backup")
    client.force_login(make_user("viewer"))
    text = client.get("/windows/").text
    assert "&lt;b&gt;backup" in text
    assert not re.search("Add window|End early|/remove/", text)


def test_every_page_announces_a_window_that_is_near(client, daily):
    daily(90, queue="later")
    assert "maintenance window will pause" not in client.get("/activity/").text
    daily(30, queue="soon")
    assert client.get("/activity/").text.count("maintenance window will pause") == 1


@pytest.mark.parametrize(("minutes", "banners"), [(10, 1), (30, 0), (-2, 0)])
def test_an_hourly_window_is_announced_only_shortly_before_it_opens(client, minutes, banners):
    cron = f"{(now() + timedelta(minutes=minutes)).minute} * * * *"
    add_window(operator, target(), parsing.parse(time_zone="UTC", cron=cron, duration="5m"))
    assert client.get("/activity/").text.count("maintenance window will pause") == banners


@pytest.mark.parametrize("kind", ["once", "removed", "daily"])
def test_ending_a_window_early_says_whether_it_opens_again(client, daily, kind):
    if kind == "once":
        start = f"{now() - timedelta(minutes=5):%Y-%m-%d %H:%M}"
        schedule = parsing.parse(time_zone="UTC", start=start, duration="1h")
        window = add_window(operator, target(), schedule).window
    else:
        window = daily(-5)
    if kind == "removed":
        remove_window(operator, "default", window.id)
    step = client.get("/resume/", {"queue": "default", "key": f"window:{window.id}"}).text
    assert ("It opens again" in step) == (kind == "daily")
    assert ("It will not open again" in step) == (kind != "daily")
