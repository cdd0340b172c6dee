import pytest
from playwright.sync_api import expect

from queues.controls import pauses
from queues.web.queues import listing
from tests.support.deck import add_jobs, colleague, state, target
from tests.support.visitor import add_worker

pytestmark = pytest.mark.slow


def test_ticks_focus_and_places_survive_while_the_sorted_figure_changes(sign_in, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 3)
    add_worker(queues=list("abcd")), add_jobs(2, "b"), add_jobs(1, "c")
    page = sign_in()
    rows = page.locator("#listed tbody th")
    page.get_by_label("Tick a").check()
    page.get_by_role("link", name="Waiting", exact=True).click()
    expect(rows).to_have_text(list("bca"))
    box = page.get_by_label("Tick c")
    box.check()
    place = box.bounding_box()

    add_jobs(7, "c"), add_jobs(9, "d")
    expect(page.locator("#queue-c [data-label=Waiting]")).to_have_text("8")
    expect(rows).to_have_text(list("bca"))
    expect(box).to_be_checked(), expect(box).to_be_focused()
    assert box.bounding_box() == place

    page.get_by_role("link", name="Update the list").click()
    expect(rows).to_have_text(list("dcb"))
    expect(page.locator("#ticked")).to_have_text("2 ticked, 1 not shown")
    page.get_by_role("button", name="Pause ticked").click()
    expect(page.locator("#chosen li")).to_have_text(list("ac"))
    page.get_by_role("button", name="Pause 2 queues").click()
    expect(page.locator("#outcome")).to_have_text("Pause set on a and c, until resumed.")
    expect(box).not_to_be_checked()

    page.get_by_label("Needs attention").check()
    expect(rows).to_have_text(list("ca"))
    pauses.resume(colleague, target("c")), pauses.pause(colleague, target("d"))
    expect(rows).to_have_text(list("cad"))
    page.get_by_label("All 2 matching").check()
    expect(box).not_to_be_checked()
    page.get_by_role("button", name="Resume ticked").click()
    page.get_by_role("button", name="Resume 2 queues").click()
    expect(page.locator("#outcome")).to_have_text("Resumed a and d.")
    assert not state("a").holds
