import pytest

from queues.controls import pauses
from tests.support.deck import backdate, colleague, target
from tests.support.visitor import report_gate

pytestmark = pytest.mark.slow


def test_a_workers_standing_and_its_forget_button_need_no_sideways_scrolling(sign_in):
    pauses.pause(colleague, target())
    report_gate("a-long-host-name-4242-c0ffee", "default")
    backdate("deck_worker", 60, "last_seen_at")
    report_gate("another-long-host-name-4243-decade", "default", stopped=True)
    page = sign_in(viewport={"width": 375, "height": 800})
    page.goto("/workers/")
    for text in ("Silent", "Not confirmed", "Confirmed", "Forget"):
        box = page.locator("#workers").get_by_text(text, exact=True).bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 375, text
