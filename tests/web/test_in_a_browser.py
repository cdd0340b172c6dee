"""Chromium on the real pages. Each test also fails on a script error or a CSP violation."""

import re
from datetime import datetime

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from queues.controls import limits, pauses
from queues.db.queries import now
from queues.models import Engine, FinishedJob, Job, Pause
from tests.support import tasks, wait_until
from tests.support.deck import add_jobs, backdate, colleague, fail, state, take, target
from tests.support.visitor import add_worker, report_gate, url

pytestmark = pytest.mark.lengthy


def waiting(page, queue="default"):
    return page.locator(f"#queue-{queue} [data-label=Waiting]")


@pytest.mark.slow
def test_a_timed_pause_stops_real_work_counts_down_and_lets_it_restart(
    sign_in, server, worker, tmp_path
):
    log = str(tmp_path / "log")
    payload = f'{{"args": ["{log}", "ran", 0.1], "kwargs": {{}}}}'
    add_jobs(5000, task="tests.support.tasks.record", payload=payload)
    worker("--queue", "default", "--concurrency", "2")
    page = sign_in(base_url=server().url)
    wait_until(lambda: tasks.lines(log))

    page.get_by_label("Pause default").click()
    page.get_by_label("Another duration").fill("12s")
    page.get_by_label("Reason").fill("Vendor outage")
    page.get_by_role("button", name="Pause queue").click()
    expect(page.locator("td.state .outcome")).to_contain_text("for 12s")
    banners = page.locator("#banners")
    expect(banners).to_contain_text("Vendor outage")
    countdown = banners.locator("[data-countdown]")
    expect(countdown).not_to_have_text(countdown.inner_text())
    expect(banners).to_contain_text("Drained")
    ran = len(tasks.lines(log))

    expect(banners).to_have_text("")
    wait_until(lambda: len(tasks.lines(log)) > ran)
    pause = Pause.objects.get()
    for jobs in Job.objects, FinishedJob.objects:
        assert not jobs.filter(started_at__gt=pause.paused_at, started_at__lt=pause.deadline)


@pytest.mark.slow
def test_a_row_says_resumed_only_once_it_no_longer_says_paused(sign_in):
    add_jobs()
    pauses.pause(colleague, target())
    page = sign_in()
    overview = re.compile(re.escape(page.url) + r"(\?.*)?$")
    page.route(overview, lambda route: route.abort())

    page.locator("#queues").get_by_label("Resume default").click()
    page.get_by_role("dialog").get_by_role("button", name="Resume queue").click()
    expect(page.locator("#outcome")).to_contain_text("Resumed")
    row = page.locator("#queue-default td.state")
    assert "Resumed" not in row.inner_text()

    page.unroute(overview)
    expect(row).to_contain_text("Resumed")
    assert "Paused" not in row.inner_text()


def test_the_countdown_follows_the_server_when_the_browsers_clock_is_wrong(sign_in):
    deadline = pauses.pause(colleague, target(), seconds=3000).pause.deadline
    page = sign_in(lambda page: page.clock.set_system_time(datetime(2040, 1, 1)))
    assert page.evaluate("new Date().getFullYear()") >= 2039
    page.route("**/*", lambda route: route.abort())  # From here only the script moves it.
    countdown = page.locator("#banners [data-countdown]")
    expect(countdown).not_to_have_text(countdown.inner_text())
    shown = sum(int(p[:-1]) * {"m": 60, "s": 1}[p[-1]] for p in countdown.inner_text().split())
    assert abs(shown - (deadline - now()).total_seconds()) < 60


@pytest.mark.slow
def test_refreshes_leave_typing_focus_and_dialogs_alone_while_the_numbers_move(sign_in):
    add_jobs()
    for name in "xyz":
        pauses.pause(colleague, target(name))
    page = sign_in()
    page.locator("#pauses summary").click()
    button = page.locator("#queues").get_by_label("Pause default")
    button.focus()
    add_jobs(queue="a-new-first-row")
    expect(waiting(page, "a-new-first-row")).to_have_text("1")
    expect(button).to_be_focused()
    assert page.locator("tbody th").all_inner_texts() == ["a-new-first-row", "default", *"xyz"]

    page.keyboard.press("Enter")
    reason = page.get_by_label("Reason")
    reason.press_sequentially("half a 1 / ? thought")
    for count in (2, 3, 4):
        add_jobs()
        expect(waiting(page)).to_have_text(str(count))
    expect(reason).to_be_focused()
    expect(reason).to_have_value("half a 1 / ? thought")
    expect(page.locator("#pauses")).to_have_attribute("open", "")

    page.keyboard.press("Escape")
    expect(page.locator("#dialog")).to_be_hidden()
    expect(button).to_be_focused()
    assert not state().holds


@pytest.mark.slow
def test_a_row_stays_under_the_pointer_as_banners_come_and_go(sign_in):
    add_worker(queues=["a", "b", "c"])
    pauses.pause(colleague, target("a"))
    page = sign_in()
    button, banners = page.get_by_label("Pause c"), page.locator("#banners .banner")
    box = button.bounding_box()

    def aim_until(count):
        page.mouse.move(box["x"] + 5, box["y"] + 5)
        page.mouse.move(box["x"] + 6, box["y"] + 6)
        return banners.count() == count

    aim_until(1)
    pauses.resume(colleague, target("a"))
    wait_until(lambda: aim_until(0))
    assert button.bounding_box()["y"] == pytest.approx(box["y"], abs=2)
    for name in "ab":
        pauses.pause(colleague, target(name))
    wait_until(lambda: aim_until(2))
    assert button.bounding_box()["y"] == pytest.approx(box["y"], abs=2)


def test_the_keyboard_filters_and_navigates(sign_in):
    add_worker(queues=["emails", "reports"])
    page = sign_in()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("rep")
    expect(page.locator("tbody th")).to_have_text(["reports"])
    assert page.url.endswith("q=rep")
    page.keyboard.press("Tab")
    page.keyboard.press("4")
    expect(page.locator("h1")).to_have_text("Workers")


@pytest.mark.slow
def test_a_lost_connection_and_an_expired_login_are_said_plainly(sign_in, server):
    add_jobs()
    site = server()
    page = sign_in(base_url=site.url)
    stale = page.locator("#stale")
    page.get_by_label("Pause default").click()
    page.get_by_label("Reason").fill("kept")

    site.stop()
    expect(stale).to_contain_text("Connection lost")
    expect(page.locator("#fresh")).to_contain_text("Last updated")
    page.get_by_role("button", name="Pause queue").click()
    expect(page.locator("#dialog")).to_contain_text("Deck did not answer")
    expect(page.get_by_label("Reason")).to_have_value("kept")

    site.start()
    expect(stale).to_be_hidden()

    Session.objects.all().delete()
    expect(stale).to_contain_text("You are signed out")
    page.get_by_role("button", name="Pause queue").click()
    expect(page.locator("#dialog")).to_contain_text("Nothing was changed")
    assert not state().holds


@pytest.mark.slow
def test_another_tabs_change_shows_and_your_own_timed_pause_ends_in_one_click(sign_in):
    page = sign_in()
    page.get_by_role("link", name="Pause by name").click()
    page.get_by_label("Queue name").fill(" a/b 50% ")
    page.keyboard.press("Enter")
    page.get_by_label("5m", exact=True).check()
    page.get_by_role("button", name="Pause queue").click()
    page.locator("#banners").get_by_role("button", name="15m").click()
    expect(page.locator("#banners")).to_contain_text("of 15m")
    assert state(" a/b 50% ").holds
    page.get_by_role("button", name="Resume now").click()
    expect(page.locator("#banners")).to_have_text("")

    pauses.pause(colleague, target("theirs"))
    expect(page).to_have_title("theirs is paused · Deck")


def test_the_estimate_follows_what_is_typed_and_an_error_keeps_the_dialog(sign_in):
    add_worker()
    add_jobs(120)
    pauses.pause(colleague, target())
    page = sign_in()
    page.get_by_label("Resume default").click()
    page.get_by_label("Max workers").fill("0")
    page.get_by_role("button", name="Resume queue").click()
    expect(page.locator("#id_max_workers_error")).to_contain_text("cannot be 0")
    expect(page.get_by_label("Max workers")).to_be_focused()
    page.get_by_label("Max workers").fill("")
    page.get_by_label("Rate limit").fill("2")
    expect(page.locator("#dialog")).to_contain_text("about 1m")
    page.get_by_role("button", name="Resume queue").click()
    expect(page.locator("td.state")).to_contain_text("2 per second")


@pytest.mark.slow
def test_the_forms_work_without_javascript(sign_in):
    add_jobs(queue="a/b")
    page = sign_in(java_script_enabled=False)
    page.get_by_label("Pause a/b").click()
    page.get_by_role("button", name="Pause queue").click()
    expect(page.locator("h1")).to_have_text("a/b is paused")
    page.get_by_role("link", name="Resume now").click()
    page.get_by_role("button", name="Resume queue").click()
    expect(page.get_by_text("Resumed a/b.")).to_be_visible()
    assert take(queue="a/b")


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 1280), ("light", 360)])
def test_no_page_or_dialog_has_a_serious_axe_finding_or_scrolls_sideways(sign_in, scheme, width):
    causes = {"assigned": ["t-0"], "pause": [], "backpressure": ["t-0"], "stall": []}
    report_gate("frozen", "default", Engine.KAFKA, partitions=causes)
    backdate("deck_worker", 7200, "last_seen_at")
    add_worker(build="v1", queues=["default", "long-" * 50])
    add_jobs(10)
    fail(*take(4))
    pauses.pause(colleague, target(), seconds=3600, reason="Vendor outage " * 70)
    limits.set_limits(colleague, target("old"), {"active": False})
    page = sign_in(color_scheme=scheme, viewport={"width": width, "height": 800})

    def check():
        found = Axe().run(page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not [(each["id"], each["nodes"][0]["html"]) for each in serious], page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url

    for name in ("overview", "workers", "jobs", "failures", "windows", "activity"):
        page.goto(url(name))
        check()
    page.goto(url("queue", queue="default"))
    check()
    for label in ("Change the pause", "Resume", "Change limits", "Deactivate", "Forget frozen"):
        page.get_by_role("link", name=label, exact=True).click()
        expect(page.locator("#dialog")).to_be_visible()
        check()
        page.keyboard.press("Escape")
