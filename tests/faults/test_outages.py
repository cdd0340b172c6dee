"""PostgreSQL goes away under a running Deck, and comes back."""

import signal
import time

import pytest
from django.db import connection

from chaos import outages
from queues.models import Job, Sweep
from tests.support import tasks, wait_until
from tests.support.api import queue_path
from tests.support.deck import state
from tests.support.races import in_thread
from tests.support.results import finished

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

ZOMBIE_TIMEOUT = 10


def swept_at():
    return Sweep.objects.get(step="zombies").ran_at.timestamp()


@pytest.mark.parametrize("outage", [outages.stopped, outages.frozen])
def test_an_outage_longer_than_the_zombie_timeout_is_answered_with_503_and_costs_no_job(
    outage, cluster, server, worker, api, signed_in, tmp_path
):
    env = {**cluster.env, "DECK_ZOMBIE_TIMEOUT": ZOMBIE_TIMEOUT}
    site, child = server(env), worker(env=env)
    operator, visitor = api(url=site.url), signed_in(site)
    log, during, after = (tmp_path / name for name in ("log", "during", "after"))
    ends_during, outlasts = (tasks.block.enqueue(str(log), str(end)) for end in (during, after))
    wait_until(lambda: len(tasks.lines(log)) == 2)
    assert visitor.get("/").status_code == 200
    connection.close()

    with outage(cluster):
        began = time.time()
        during.touch()
        page, refusal = in_thread(visitor.get, "/"), in_thread(operator.pause, status=503)
        assert operator.get("/api/ready").status_code == 503
        assert operator.get("/api/health").status_code == 200
        assert refusal.result(90)["reason"] == "database_unavailable"
        assert page.result(90).status_code == 503
        assert "Deck cannot reach its database" in page.result().text
        wait_until(lambda: time.time() > began + ZOMBIE_TIMEOUT + 1)
        # The worst order: the sweep is back first, and finds both leases lapsed.
        child.send_signal(signal.SIGSTOP)
        ended = time.time()
    wait_until(lambda: swept_at() > ended, 90)
    child.send_signal(signal.SIGCONT)

    assert finished(ends_during).return_value == "released"
    forgiven = swept_at()
    wait_until(lambda: swept_at() > forgiven + ZOMBIE_TIMEOUT, 90)
    after.touch()
    assert finished(outlasts).return_value == "released"
    assert finished(tasks.count_namespaces.enqueue()).return_value == 1
    assert len(tasks.lines(log)) == 2
    assert visitor.get("/").status_code == 200
    assert operator.pause()["outcome"] == "paused"


def test_every_hold_and_limit_survives_the_killing_of_everything(
    cluster, server, worker, api, signed_in, tmp_path
):
    queues = ["default", "timed", "inactive"]
    site, child = server(cluster.env), worker("--queue", *queues, "other", env=cluster.env)
    operator, log = api(url=site.url, name="on-call"), str(tmp_path / "log")

    def controls():
        found = [operator.read(queue_path(queue, "/limits")) for queue in queues]
        # A hold's sentence says how long ago it began.
        holds = [[hold | {"sentence": ""} for hold in queue["holds"]] for queue in found]
        return [queue["max_workers"] for queue in found], holds

    operator.limit(max_workers=2)
    operator.pause(reason="the vendor is down")
    operator.pause("timed", key="deploy", duration_seconds=3600)
    operator.limit("inactive", active=False)
    for queue in queues:
        tasks.record.using(queue_name=queue).enqueue(log, queue)
    before = controls()

    connection.close()
    with outages.killed(cluster):
        site.process.kill_all()
        child.kill_all()
    site.start()
    worker("--queue", *queues, "other", env=cluster.env)

    assert finished(tasks.echo.using(queue_name="other").enqueue()).status == "SUCCESSFUL"
    assert controls() == before
    assert list(Job.objects.values_list("attempt", flat=True)) == [0, 0, 0]
    assert "the vendor is down" in signed_in(site).get("/").text

    operator.resume()
    wait_until(lambda: state().counts["succeeded"] == 1)
    assert tasks.lines(log) == ["default"]
