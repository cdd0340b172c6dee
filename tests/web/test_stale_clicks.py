"""Double clicks, second tabs and second people, in Chromium."""

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from queues.access import principal_for_user
from queues.controls.pauses import pause
from queues.models import AuditEntry, Job
from queues.reports import jobs
from tests.support import wait_until
from tests.support.deck import PASSWORD, add_jobs, colleague, state, target
from tests.support.repairs import failed

pytestmark = pytest.mark.lengthy


def two_banners(sign_in):
    """A tab, and the middle of the first banner's Resume now."""
    me = principal_for_user(User.objects.get())
    for queue in ("a", "b"):
        pause(me, target(queue), seconds=600)
    tab = sign_in()
    box = tab.get_by_role("button", name="Resume now").first.bounding_box()
    return tab, (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def click_as_soon_as_one_banner_is_left(tab, point):
    """From inside the page, so that a busy machine cannot put the click off."""
    script = """([x, y]) => { window.clicked = new Promise((resolve) => {
        document.addEventListener("deck:refreshed", () => {
            if (document.querySelectorAll("#banners form").length !== 1 || window.hit) return;
            window.hit = document.elementFromPoint(x, y);
            const second = {bubbles: true, cancelable: true, detail: 2};
            hit.dispatchEvent(new MouseEvent("click", second));
            resolve([hit.textContent, Boolean(document.querySelector("[aria-busy]"))]);
        });
    })}"""
    tab.evaluate(script, point)


def test_the_second_half_of_a_double_click_does_not_resume_the_next_banner(sign_in):
    tab, point = two_banners(sign_in)
    click_as_soon_as_one_banner_is_left(tab, point)
    tab.mouse.click(*point)
    assert tab.evaluate("clicked") == ["Resume now", False]
    assert (bool(state("a").holds), bool(state("b").holds)) == (False, True)

    tab.get_by_role("button", name="Resume now").click()
    wait_until(lambda: not state("b").holds)


def test_a_banner_that_moves_up_as_another_expires_takes_no_click(sign_in):
    tab, point = two_banners(sign_in)
    click_as_soon_as_one_banner_is_left(tab, point)
    pause(colleague, target("a"), seconds=1)
    assert tab.evaluate("clicked") == ["Resume now", False]


def test_a_cap_that_a_colleague_sets_meanwhile_survives_two_confirmations(sign_in):
    add_jobs()
    pause(colleague, target())
    mine, theirs = sign_in(), sign_in()
    mine.get_by_role("link", name="Resume default").click()
    mine.get_by_label("Reason").fill("vendor is back")
    theirs.goto("/limits/?queue=default")
    theirs.get_by_label("Max workers").fill("2")
    theirs.get_by_role("button", name="Review changes").click()
    theirs.get_by_role("button", name="Change limits").dblclick()
    wait_until(lambda: state().limits.max_workers)

    mine.get_by_role("button", name="Resume queue").click()
    expect(mine.get_by_label("Max workers")).to_have_value("2")
    mine.get_by_role("button", name="Resume queue").dblclick()
    expect(mine.locator("#outcome")).to_have_text("Resumed default.")
    assert state().limits.max_workers == 2
    assert AuditEntry.objects.get(action="resume").reason == "vendor is back"


def test_a_dialog_can_be_confirmed_after_signing_in_again_in_another_tab(sign_in):
    add_jobs()
    tab = sign_in()
    tab.get_by_role("link", name="Pause default").click()
    tab.get_by_label("Reason").fill("typed before")
    refresh = tab.url
    tab.route(refresh, lambda route: route.abort())
    form = {"username": "operator", "password": PASSWORD}
    form["csrfmiddlewaretoken"] = tab.locator("[name=csrfmiddlewaretoken]").first.input_value()
    assert tab.request.post("/login/", form=form, max_redirects=0).status == 302

    tab.get_by_role("button", name="Pause queue").click()
    expect(tab.locator("#unanswered")).to_contain_text("Nothing was changed")
    tab.unroute(refresh)
    tab.evaluate("new Promise((done) => document.addEventListener('deck:refreshed', () => done()))")
    tab.get_by_role("button", name="Pause queue").click()
    assert wait_until(lambda: state().holds)[0].reason == "typed before"


def test_ticks_last_while_pages_are_turned(sign_in, monkeypatch):
    monkeypatch.setattr(jobs, "PAGE_SIZE", 2)
    failed(4)
    tab = sign_in()
    tab.goto("/jobs/?state=failed")
    tab.locator("[name=job]").first.check()
    tab.locator("a[href*='after=']").click()
    tab.locator("[name=job][type=checkbox]").first.check()
    expect(tab.locator("#scope")).to_contain_text("2 ticked, 1 of them not on this page")
    tab.get_by_role("button", name="Retry…", exact=True).click()
    tab.get_by_role("button", name="Retry 2 jobs").click()
    wait_until(lambda: Job.objects.count() == 2)
    expect(tab.locator("#scope")).not_to_contain_text("ticked")
