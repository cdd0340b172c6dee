"""Each race is staged on two connections. `blocked` fails if the second side does not wait."""

import threading

import psycopg
import pytest
from django.db import connection, transaction

from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.db import queries, transactions
from queues.db.version import VERSION
from queues.dispatch import claim, workers
from queues.errors import Busy
from queues.models import Engine, Job, Pause
from tests.support import wait_until
from tests.support.deck import add_jobs, colleague, operator, state, succeed, take, target
from tests.support.races import blocked, connect, in_thread, uncommitted, uncommitted_claim

QUEUE, ALL = target(), target(None)
HOLDS = {
    "pause": lambda: pause(operator, QUEUE),
    "pause all": lambda: pause(operator, ALL),
    "deactivate": lambda: set_limits(operator, QUEUE, {"active": False}),
}


@pytest.mark.parametrize("hold", HOLDS)
def test_a_hold_waits_for_a_claim_in_flight_and_then_counts_its_job(hold):
    add_jobs(2)
    with uncommitted_claim() as status:
        holding = blocked(HOLDS[hold])
    holding.result(30)
    assert (status, state().progress, take()) == ("leased", "1 job still finishing.", [])
    assert Job.objects.get(state="running").started_at < state().holds[0].since


@pytest.mark.parametrize("isolation", ["read committed", "repeatable read", "serializable"])
@pytest.mark.parametrize("hold", HOLDS)
def test_a_claim_that_waited_for_a_hold_sees_it_at_any_default_isolation(hold, isolation):
    def take_with_default_isolation():
        connection.cursor().execute(f"SET default_transaction_isolation = '{isolation}'")
        return take()

    add_jobs()
    with uncommitted(HOLDS[hold]):
        claiming = blocked(take_with_default_isolation)
    assert claiming.result(30) == []


def test_the_claim_function_refuses_a_stricter_isolation_level():
    with connect() as other, pytest.raises(psycopg.Error, match="not REPEATABLE READ"):
        other.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        other.execute(
            "SELECT deck_claim('default', 'q', 'django', 'w', '', 'r', 1, NULL, 300, %s)", [VERSION]
        )


def test_a_claim_refuses_to_join_a_transaction_that_would_keep_its_lock():
    with transaction.atomic(), pytest.raises(RuntimeError, match="inside a transaction"):
        take()


def test_a_client_that_freezes_without_reading_large_payloads_does_not_delay_a_pause():
    add_jobs(8, payload="x" * 4_000_000)
    params = {"namespace": "default", "queue": "default", "engine": "django", "worker": "w"}
    params |= {
        "build": "",
        "request": "r",
        "slots": 8,
        "tasks": None,
        "timeout": 300,
        "alone": None,
        "bytes": None,
    }
    frozen = connect()
    message = f"{transactions.BEGIN}; {claim.CLAIM}; COMMIT; {claim.LEASES}"
    frozen.pgconn.send_query(psycopg.ClientCursor(frozen).mogrify(message, params).encode())
    stuck = "SELECT FROM pg_stat_activity WHERE wait_event = 'ClientWrite' AND pid = %s"
    wait_until(lambda: queries.rows(f"SELECT EXISTS ({stuck})", [frozen.info.backend_pid])[0][0])

    assert pause(operator, QUEUE).outcome == "paused"
    assert state().summary == "Paused, 8 running"
    frozen.close()


def test_a_frozen_control_is_cut_off_and_claims_go_on(monkeypatch):
    monkeypatch.setattr(transactions, "GUARDS", transactions.GUARDS.replace("'5s'", "'1s'"))
    add_jobs()
    locked, thaw = threading.Event(), threading.Event()

    def freeze():
        with transactions.short_transaction():
            QUEUE.lock()
            locked.set()
            thaw.wait(60)

    frozen = in_thread(freeze)
    assert locked.wait(30)
    assert len(in_thread(take).result(30)) == 1
    thaw.set()
    assert frozen.exception(30)


def test_a_control_that_cannot_get_the_lock_says_so_and_changes_nothing(monkeypatch):
    monkeypatch.setattr(transactions, "GUARDS", transactions.GUARDS.replace("'8s'", "'50ms'"))
    with uncommitted_claim(), pytest.raises(Busy):
        pause(operator, QUEUE)
    assert not Pause.objects.exists()


def test_an_open_enqueue_blocks_neither_a_pause_nor_a_claim():
    add_jobs()
    with uncommitted(add_jobs):
        assert len(take(5)) == 1
        assert pause(operator, QUEUE).outcome == "paused"
    assert (state().waiting, take()) == (1, [])


def test_two_pauses_at_once_make_one():
    with uncommitted(pause, operator, QUEUE):
        second = blocked(pause, colleague, QUEUE)
    assert (second.result(30).outcome, Pause.objects.count()) == ("already_paused", 1)


def test_under_a_cap_of_one_a_better_job_does_not_slip_past_an_uncommitted_claim():
    set_limits(operator, QUEUE, {"max_workers": 1})
    add_jobs()
    with uncommitted_claim():
        add_jobs(priority=50)
        second = blocked(take)
    assert second.result(30) == []


def test_claims_that_waited_while_a_cap_appeared_obey_it_without_deadlock():
    add_jobs(10)
    with uncommitted(set_limits, operator, QUEUE, {"max_workers": 3}):
        claims = [blocked(take, 2, worker=f"w{n}") for n in range(4)]
    assert sum(len(one.result(30)) for one in claims) == 3


def test_32_competing_claimers_never_exceed_a_cap_of_3():
    set_limits(operator, QUEUE, {"max_workers": 3})
    ids = add_jobs(150)
    seen, won, start = [], [], threading.Barrier(32)

    def compete(name):
        start.wait(60)
        while len(won) < len(ids):
            if leases := take(2, worker=name):
                seen.append(Job.objects.filter(state="running").count())
                succeed(*leases)
                won.extend(lease.id for lease in leases)

    for future in [in_thread(compete, f"w{n}") for n in range(32)]:
        future.result(150)
    assert (max(seen), sorted(won)) == (3, ids)


def test_a_repeated_request_gets_the_lease_it_won_even_while_that_is_uncommitted():
    ids = add_jobs(3)
    with uncommitted_claim(worker="w", request="once"):
        repeat = blocked(take, worker="w", request_id="once")
    assert [lease.id for lease in repeat.result(30)] == ids[:1]
    assert [lease.id for lease in take(worker="other", request_id="once")] == ids[1:2]


def test_a_deregistration_waits_for_a_claim_in_flight_and_gives_its_lease_back():
    details = {"renews_first_since": "2000-01-01"}
    workers.register(
        "default", "w", Engine.HTTP, ["default"], silent_after_seconds=60, details=details
    )
    add_jobs(engine=Engine.HTTP)
    with uncommitted_claim(worker="w", engine="http"):
        leaving = blocked(workers.deregister, "default", "w")
    assert leaving.result(30)
    job = Job.objects.get()
    assert (job.state, job.spent, job.attempt) == ("waiting", 0, 1)
