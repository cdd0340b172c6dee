"""The night of docs/runbook.md, for a shop whose workers are Celery's."""

from pathlib import Path

import celery
import pytest
from playwright.sync_api import expect

from tests.client.gates.brokers import run_redis
from tests.support import wait_until
from tests.support.deck import state
from tests.support.repairs import sign_in
from tests.support.tasks import lines

RATE = 6


@pytest.fixture
def shop(server, spawn, make_token, tmp_path):
    """Deck's address, and a function that sends orders to a queue."""
    url = server().url
    with run_redis(tmp_path) as redis:
        env = {"DECK_URL": url, "DECK_TOKEN": make_token("worker"), "VENDOR": tmp_path}
        env |= {"BROKER_URL": redis.url, "DJANGO_SETTINGS_MODULE": None}
        for number in range(2):
            argv = ["-A", "celery_shop", "worker", "-c", 2, "-Q", "payments,emails"]
            argv += ["-n", f"shop@{number}", "--without-mingle", "--without-gossip"]
            spawn("python", "-m", "celery", *argv, env=env, cwd=Path(__file__).parent)
        with celery.Celery(broker=redis.url, set_as_current=False, fixups=[]) as app:

            def send(task, orders):
                for order in orders:
                    app.send_task(task, [order], queue="payments" if task == "charge" else "emails")

            yield url, send


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_an_operator_takes_a_celery_queue_through_a_vendors_outage(
    shop, browser, make_user, tmp_path
):
    url, send = shop
    make_user("operator", name="on-call")
    page = browser.new_page(viewport={"width": 1100, "height": 720})
    dialog, main = page.get_by_role("dialog"), page.get_by_role("main")
    payments = page.get_by_role("row", name="payments")

    def go(section):
        page.get_by_role("banner").get_by_role("link", name=section, exact=True).click()

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def written(name, count):
        wait_until(lambda: len(lines(tmp_path / name)) >= count, timeout=90)
        return lines(tmp_path / name)

    # The vendor fails, and the verdict says so.
    (tmp_path / "down").touch()
    send("charge", range(1000, 1040))
    wait_until(lambda: sum(state("payments").entered.values()) == 40, timeout=90)
    wait_until(lambda: len(state("payments").gates) == 2, timeout=90)
    sign_in(page, url, "on-call")
    expect(page.get_by_role("heading", level=1)).to_contain_text("payments is failing (task")

    # Paused, the queue leaves the vendor alone while the shop goes on.
    page.get_by_role("link", name="Pause payments").click()
    dialog.get_by_label("Reason").fill("The payment vendor is down")
    press("Pause queue")
    expect(payments).to_contain_text("Paused, drained")
    send("charge", orders := range(1040, 1080)), send("send_receipt", orders)
    written("receipts", 40)

    # The cause.
    go("Failures")
    outage = page.get_by_role("row", name="builtins.ConnectionError")
    expect(outage).to_contain_text("503 Service Unavailable")
    expect(outage).to_contain_text("40")
    expect(main).to_contain_text("cannot be retried from Deck")
    assert len(lines(tmp_path / "calls")) == 40

    # The vendor is back.
    (tmp_path / "down").unlink()
    # Each gate measures the backlog in its own time, and the page shows the latest report.
    wait_until(lambda: {g.report["backlog"] for g in state("payments").gates} == {40}, timeout=90)
    go("Queues")
    page.get_by_role("link", name="Resume payments").first.click()
    dialog.locator("[name=rate_limit]").fill(str(RATE))
    dialog.locator("[name=rate_period_seconds]").select_option("1")
    dialog.get_by_label("Reason").fill("The vendor is back")
    expect(dialog).to_contain_text("40 jobs")
    expect(dialog).to_contain_text("At that rate they will take at least")
    press("Resume queue")

    charged = [line.split() for line in written("charged", 40)]
    assert sorted(int(order) for order, _ in charged) == list(orders)
    starts = sorted(float(at) for _, at in charged)
    assert starts[-1] - starts[0] > 39 / RATE / 2  # The first may be late on a starved machine.

    # In the morning.
    payments.get_by_role("link", name="payments", exact=True).click()
    expect(main).to_contain_text("2 of 2 workers confirmed")
    expect(page.locator("#charts rect.paused").first).to_be_attached()
    page.get_by_role("banner").get_by_text("More", exact=True).locator("visible=true").click()
    go("Activity")
    for told in [
        "on-call paused payments until resumed",
        f"rate limit from none to {RATE} per second",
        "on-call resumed payments",
    ]:
        expect(main).to_contain_text(told)
