"""An operator's night, as docs/runbook.md tells it.

With DECK_TEST_SCREENSHOTS=docs/images, it also takes that page's pictures.
"""

import os
import random
from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from queues.db.queries import now
from queues.models import FinishedJob, Minute, SampledMinute
from tests.stories.shop import charge, send_receipt
from tests.support import wait_until
from tests.support.deck import state
from tests.support.repairs import sign_in
from tests.support.tasks import lines

RATE = 10


def picture(name, subject, **options):
    if folder := os.environ.get("DECK_TEST_SCREENSHOTS"):
        path = Path(folder) / f"runbook-{name}.png"
        subject.screenshot(path=path, **options)


def a_quiet_hour():
    rng, minute = random.Random(1), now().replace(second=0, microsecond=0)
    SampledMinute.objects.bulk_create(
        (SampledMinute(minute - timedelta(minutes=age)) for age in range(1, 60)),
        ignore_conflicts=True,
    )
    Minute.objects.bulk_create(
        Minute(
            namespace="default",
            queue=queue,
            minute=minute - timedelta(minutes=age),
            succeeded=rng.randrange(12, 22),
        )
        for queue in ("payments", "emails")
        for age in range(1, 60)
    )


def has(queue, **counts):
    return wait_until(lambda: +state(queue).counts == counts, timeout=90)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_an_operator_takes_a_queue_through_a_vendors_outage(
    server, worker, browser, make_user, tmp_path
):
    make_user("operator", name="on-call")
    url = server().url
    for _ in range(2):
        worker(
            "--import",
            "tests.stories.shop",
            "--queue",
            "payments",
            "emails",
            env={"VENDOR": tmp_path},
        )
    a_quiet_hour()
    page = browser.new_page(viewport={"width": 1100, "height": 720})
    dialog, main = page.get_by_role("dialog"), page.get_by_role("main")
    banners = page.locator("#banners")
    verdict = page.get_by_role("heading", level=1)

    def go(section):
        page.get_by_role("banner").get_by_role("link", name=section, exact=True).click()

    def press(name, within=page):
        within.get_by_role("button", name=name, exact=True).click()

    for order in range(1000, 1010):
        charge.enqueue(order), send_receipt.enqueue(order)
    has("payments", succeeded=10)
    sign_in(page, url, "on-call")
    expect(verdict).to_have_text("Nothing needs attention")

    # In the daytime, someone sets a breaker.
    page.get_by_role("row", name="payments").get_by_role(
        "link", name="payments", exact=True
    ).click()
    page.get_by_role("link", name="Change limits").click()
    dialog.get_by_label("Breaker").fill("10")
    dialog.get_by_label("Cool-down").fill("15m")
    press("Review changes")
    press("Change limits")
    expect(page.locator("#limits")).to_contain_text("15m pause after 10 failures in a row")
    go("Queues")

    # The vendor fails, and Deck leaves it alone while the shop goes on.
    charge.enqueue(1010, currency="EURO")
    has("payments", succeeded=10, failed=1)
    (tmp_path / "down").touch()
    for order in range(1011, 1020):
        charge.enqueue(order)
    expect(banners).to_contain_text("10 jobs in a row failed, the last with builtins.Connection")
    for order in range(1020, 1071):
        charge.enqueue(order), send_receipt.enqueue(order)
    has("emails", succeeded=61)
    expect(verdict).to_contain_text("is failing")
    expect(page.get_by_role("row", name="payments").first).to_contain_text("51")
    picture("verdict", main)

    # The outage will be long, so the operator takes over.
    page.get_by_role("link", name="Pause payments").click()
    dialog.get_by_label("Reason").fill("The payment vendor is down")
    picture("pause", dialog)
    press("Pause queue")
    expect(page.get_by_role("row", name="payments").first).to_contain_text("Paused, drained")

    # The cause.
    go("Failures")
    outage = page.get_by_role("row", name="builtins.ConnectionError")
    expect(outage).to_contain_text("503 Service Unavailable")
    expect(outage.get_by_role("link", name="9", exact=True)).to_be_visible()
    picture("failures", main)

    # One job failed for a reason of its own.
    page.get_by_role("link", name="builtins.ValueError").click()
    expect(main).to_contain_text("in charge")
    page.get_by_text("Traceback", exact=True).click()  # Folded, it shows no path in the picture.
    picture("job", main)
    press("Edit and retry…")
    arguments = dialog.get_by_label("Arguments")
    arguments.fill(arguments.input_value().replace("EURO", "EUR"))
    dialog.get_by_role("button", name="Edit and retry job").click()
    expect(page.locator("#obstacles")).to_contain_text("The payment vendor is down")

    # The others are retried under the pause.
    go("Failures")
    press("Retry 9 failed jobs…", banners)
    expect(dialog).to_contain_text("nothing starts until that ends")
    dialog.get_by_label("Reason").fill("Failed during the outage")
    picture("retry", dialog)
    press("Retry 9 jobs")
    expect(page.get_by_text("No failed jobs")).to_be_visible()
    assert +state("payments").counts == {"succeeded": 10, "waiting": 61}
    assert len(lines(tmp_path / "calls")) == 19

    # The vendor is back.
    (tmp_path / "down").unlink()
    go("Queues")
    page.get_by_role("link", name="Resume payments").first.click()
    dialog.locator("[name=rate_limit]").fill(str(RATE))
    dialog.locator("[name=rate_period_seconds]").select_option("1")
    dialog.get_by_label("Reason").fill("The vendor is back")
    expect(dialog).to_contain_text("61 jobs")
    expect(dialog).to_contain_text("will take about")
    picture("resume", dialog)
    resumed_after = now()
    press("Resume queue")
    expect(banners).not_to_contain_text("The payment vendor is down")
    banners.get_by_role("link", name="Resume now").click()
    expect(dialog.get_by_label("Resume on trial")).to_be_checked()
    picture("trial", dialog)
    press("Resume task")

    has("payments", succeeded=71)
    assert sorted(map(int, lines(tmp_path / "charged"))) == list(range(1000, 1071))
    after = FinishedJob.objects.filter(queue="payments", started_at__gt=resumed_after)
    starts = sorted(after.values_list("started_at", flat=True))
    assert len(starts) == 61
    assert min(b - a for a, b in zip(starts, starts[RATE:], strict=False)) >= timedelta(seconds=1)

    # In the morning.
    page.get_by_role("row", name="payments").get_by_role(
        "link", name="payments", exact=True
    ).click()
    expect(page.locator("#charts rect.paused").first).to_be_attached()
    expect(page.locator("#charts g.mark").first).to_be_attached()
    expect(page.locator("#charts path.data").first).to_be_visible()
    picture("charts", page.locator("#charts"))
    page.get_by_role("banner").get_by_text("More", exact=True).locator("visible=true").click()
    go("Activity")
    for told in [
        "on-call paused payments until resumed",
        "on-call edited and retried job",
        "on-call retried 9 jobs",
        f"rate limit from none to {RATE} per second",
        "on-call resumed payments",
        "Deck paused task tests.stories.shop.charge for 15m",
        "Deck ended the trial of task tests.stories.shop.charge: 3 jobs succeeded",
    ]:
        expect(main).to_contain_text(told)
    whole = page.locator("#activity").bounding_box()
    setting_up = page.locator("#activity li", has_text="role in every").first.bounding_box()
    picture(
        "activity", page, full_page=True, clip=whole | {"height": setting_up["y"] - whole["y"] + 1}
    )
