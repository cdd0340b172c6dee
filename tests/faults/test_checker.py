"""Each of the chaos checker's properties can fail, and only for its own kind of breach."""

from collections import Counter
from copy import deepcopy

import pytest

from chaos import checks, group_checks, worker_checks
from chaos.exercise import LEAST, figures, shortfalls
from chaos.gated import checks as gate_checks
from chaos.handler import stamp
from chaos.plan import NARROW_GROUPS, NARROW_TASKS
from chaos.records import (
    AuditRow,
    Evidence,
    Harm,
    LeaseChange,
    Reading,
    Request,
    Run,
    Sent,
    StoredJob,
    Submitted,
)
from chaos.worker_checks import OVERDUE, UNKNOWN


def add_lease(evidence, number, claimed, ended, notes, queue="payments", attempt=1, pid=1):
    evidence.runs += [Run(number, attempt, event, at, pid) for event, at in notes.items()]
    evidence.leases += [
        LeaseChange(claimed, 1, number, attempt, queue, pid),
        LeaseChange(ended, -1, number, attempt, queue, pid),
    ]
    evidence.leases.sort()


def add_job(evidence, number, claimed, ended, queue="payments", *, notes=None, pid=1, before=()):
    """It succeeds. `before` are the verdicts on its earlier attempts."""
    attempt = len(before) + 1
    notes = notes or {"started": claimed, "succeeded": ended}
    add_lease(evidence, number, claimed, ended, notes, queue, attempt, pid)
    errors = [{"attempt": n, "type": kind, "message": ""} for n, kind in enumerate(before, 1)]
    evidence.submitted[number] = Submitted(queue, "django", accepted=True)
    result = stamp(number, attempt)
    evidence.jobs.append(StoredJob(number, number, "succeeded", attempt, result, errors))


def add_failed_job(evidence, number, claimed, ended, verdict, notes=None, *, pid=1, task=""):
    add_lease(evidence, number, claimed, ended, notes or {"started": claimed}, pid=pid)
    evidence.submitted[number] = Submitted("payments", "django", True, task)
    errors = [{"attempt": 1, "type": verdict, "message": ""}]
    evidence.jobs.append(StoredJob(number, number, "failed", 1, None, errors))


def add_hung_job(evidence, number, claimed, ended, last_seen, pid):
    notes = {"started": claimed, "hanging": last_seen}
    add_failed_job(evidence, number, claimed, ended, OVERDUE, notes, pid=pid, task="hanging")


def add_bad_day(evidence):
    """Everything that is harmed here has an excuse."""
    add_lease(evidence, 10, 100, 101, {"started": 100, "snoozed": 101})
    add_job(evidence, 10, 102, 103)

    crash = {"started": 110, "crashing": 110.5}
    add_failed_job(evidence, 11, 110, 111, "worker_crashed", crash, pid=2)
    add_lease(evidence, 12, 110, 111, {"started": 110}, "emails", pid=2)
    add_job(evidence, 12, 112, 114, "emails", pid=3, before=["worker_crashed"])

    add_hung_job(evidence, 13, 120, 132, last_seen=131, pid=4)

    evidence.harms.append(Harm(5, "frozen", 140.1, 150))
    add_failed_job(evidence, 14, 140, 146, "zombie", {"started": 150, "succeeded": 151}, pid=5)

    evidence.harms.append(Harm(6, "killed", 161))
    add_failed_job(evidence, 15, 160, 166, "zombie", pid=6)


def add_grouped(evidence, number, claimed, ended, group, queue="emails", **options):
    add_job(evidence, number, claimed, ended, queue, **options)
    put_in_group(evidence, group, number)


def put_in_group(evidence, group, *numbers):
    for number in numbers:
        evidence.submitted[number] = evidence.submitted[number]._replace(group=group)


def add_groups(evidence):
    add_grouped(evidence, 20, 500, 502, "customer:1")
    add_grouped(evidence, 21, 502.1, 503, "customer:1", "reports", pid=8)
    add_grouped(evidence, 22, 500, 503, "customer:2")
    add_grouped(evidence, 23, 500, 503, "region:1")
    add_grouped(evidence, 24, 501, 504, "region:1")
    put_in_group(evidence, "customer:1", 10, 12, 14)
    add_grouped(evidence, 25, 101.2, 101.8, "customer:1")  # While job 10 is snoozed.
    add_grouped(evidence, 26, 111.2, 111.8, "customer:1")  # Job 12 has died.
    add_grouped(evidence, 27, 149, 152, "customer:1")  # Job 14 is a zombie.


def add_change(evidence, at, action, outcome, queue="payments", key="", value=None):
    actor = f"operator-{at}"
    answered = outcome and at + 0.1
    evidence.requests.append(Request(actor, action, queue, key, value, at - 0.1, answered, outcome))
    after = {"duration_seconds": value, "max_workers": value, "rate_limit": value}
    audited_as = "set_limits" if action in ("cap", "rate") else action
    evidence.audit.append(AuditRow(actor, at, audited_as, queue, key, after))


def add_narrow(evidence, number, claimed, ended, task="calls_vendor", group=None, queue="emails"):
    add_job(evidence, number, claimed, ended, queue)
    evidence.leases = [
        lease._replace(task=f"chaos.tasks.{task}", group=group, started=claimed)
        if lease.job == number
        else lease
        for lease in evidence.leases
    ]


def add_narrow_controls(evidence):
    vendor, tenant = NARROW_TASKS[0], NARROW_GROUPS[0]
    add_change(evidence, 700, "pause", "paused", vendor, "default", 5)
    add_change(evidence, 701, "pause", "paused", tenant, "default", 5)
    add_narrow(evidence, 30, 702, 703, "calls_partner", "tenant:2")
    add_change(evidence, 710, "cap", "changed", vendor, value=1)
    add_change(evidence, 711, "cap", "changed", tenant, value=1)
    add_narrow(evidence, 31, 712, 715)
    add_narrow(evidence, 32, 712, 715, "calls_partner", "tenant:1")
    add_change(evidence, 720, "rate", "changed", vendor, value=2)
    for number, at in enumerate([721, 721.5, 722], 33):
        add_narrow(evidence, number, at, at + 0.1)


def add_gated(evidence, started, ended, *, sent=0, engine="celery", queue="invoices", pid=20):
    gated = evidence.gated
    gated.sent[number := len(gated.sent) + 1] = Sent(queue, engine, sent)
    notes = {"started": started, "succeeded": ended}
    gated.runs += [Run(number, 1, event, at, pid) for event, at in notes.items() if at]
    gated.runs.sort(key=lambda run: run.at)
    return number


def add_gates(evidence):
    add_change(evidence, 300, "pause", "paused", "invoices", "default")
    evidence.gated.readings += [
        Reading("invoices", 300.2, 300.3, stopped=False, running=0),
        Reading("invoices", 301, 301.1, stopped=True, running=1),
        Reading("invoices", 303, 303.1, stopped=True, running=0),
    ]
    add_gated(evidence, 300.5, 300.7)
    add_gated(evidence, 301.2, 302)  # The one that was counted as running.
    add_gated(evidence, 304, 305, queue="imports")
    add_change(evidence, 310, "resume", "resumed", "invoices", "default")
    add_gated(evidence, 310.1, 310.3)

    evidence.harms.append(Harm(21, "killed", 320))
    evidence.gated.kills["rq"].append(320)
    add_gated(evidence, 319.9, None, engine="rq", pid=21)
    evidence.gated.kills["celery"].append(320)
    for _ in range(10):
        evidence.gated.in_broker.add(add_gated(evidence, None, None))


def add_burst(evidence, at, starts, apart, **options):
    for n in range(starts):
        add_gated(evidence, at + n * apart, at + n * apart + 0.2, queue="imports", **options)


def add_gated_limits(evidence):
    add_change(evidence, 400, "cap", "changed", "imports", value=1)
    add_change(evidence, 420, "cap", "changed", "imports")
    add_change(evidence, 430, "rate", "changed", "imports", value=2)
    add_change(evidence, 470, "rate", "changed", "imports")
    evidence.gated.readings += [
        Reading("imports", 401, 401.1, False, running=3, cap=1),
        Reading("imports", 402, 402.1, False, running=1, cap=1),
        Reading("imports", 432, 432.1, False, running=0, rate=2),
    ]
    add_burst(evidence, 401.2, 3, 0.01)  # They were running already.
    add_burst(evidence, 405, 3, 0.21)
    evidence.harms.append(Harm(22, "frozen", 403, 405))
    add_burst(evidence, 405.1, 1, 0, pid=22)  # A zombie.
    add_burst(evidence, 421, 10, 0.01)
    add_burst(evidence, 431, 10, 0.01)
    add_burst(evidence, 433, 10, 0.5)
    add_burst(evidence, 471, 10, 0.01)


@pytest.fixture
def evidence():
    """A sound run. Job 1 runs on into a pause, and the next starts as soon as it may."""
    evidence = Evidence(counters={"succeeded": 2}, counted={"succeeded": 2})
    add_change(evidence, 1, "cap", "changed", value=1)
    add_job(evidence, 1, 5, 12)
    add_change(evidence, 10, "pause", "paused", key="default")
    add_change(evidence, 15, "pause", "paused", key="deploy", value=10)
    add_change(evidence, 20, "resume", "resumed", key="default")
    add_job(evidence, 2, 25.01, 27)
    add_change(evidence, 30, "pause", None, queue=None, key="default", value=5)
    add_change(evidence, 40, "deactivate", "changed")
    add_change(evidence, 45, "activate", "changed")
    add_bad_day(evidence)
    add_groups(evidence)
    add_narrow_controls(evidence)
    add_gates(evidence)
    add_gated_limits(evidence)
    return evidence


def failed_checks(evidence):
    return [check for check in checks.PROPERTIES.values() if list(check(evidence))]


def change_job(evidence, **fields):
    evidence.jobs[0] = evidence.jobs[0]._replace(**fields)


def test_a_sound_run_has_every_property(evidence):
    assert checks.judge(evidence) == {promise: [] for promise in checks.PROPERTIES}


BREACHES = {
    checks.none_lost: {
        "a job in neither table": lambda e: e.submitted.update({3: e.submitted[1]}),
    },
    checks.one_final_state: {
        "a job in both tables": lambda e: e.jobs.append(e.jobs[0]),
        "a job left running": lambda e: change_job(e, state="running"),
        "another attempt's result": lambda e: change_job(e, result=stamp(1, 2)),
        "a success that no handler had": lambda e: e.runs.remove(Run(1, 1, "succeeded", 12, 1)),
        "a failure with no cause": lambda e: change_job(e, state="failed"),
    },
    checks.within_attempts: {
        "an attempt run twice": lambda e: e.runs.append(e.runs[0]),
        "an attempt too many": lambda e: e.runs.append(Run(1, 2, "started", 50, 1)),
        "a second start with no snooze": lambda e: e.runs.remove(Run(10, 1, "snoozed", 101, 1)),
    },
    worker_checks.healthy_jobs_unharmed: {
        "a crash that never was": lambda e: add_failed_job(e, 3, 60, 61, "worker_crashed"),
        "a zombie of a sound worker": lambda e: add_failed_job(e, 3, 60, 66, "zombie"),
        "a zombie before its worker's death": lambda e: add_failed_job(
            e, 3, 60, 66, "zombie", pid=6
        ),
        "a zombie after its worker woke": lambda e: add_failed_job(e, 3, 152, 158, "zombie", pid=5),
        "a kill for a hung neighbour": lambda e: add_failed_job(
            e, 3, 115, 116, "worker_killed", pid=4
        ),
        "a deadline that it never had": lambda e: add_failed_job(e, 3, 60, 61, OVERDUE),
    },
    worker_checks.suspects_run_alone: {
        "a neighbour that joins it": lambda e: add_job(e, 3, 113, 115, pid=3),
        "a neighbour that was there": lambda e: add_job(e, 3, 111.5, 113, pid=3),
    },
    worker_checks.none_failed_as_unknown: {
        "an old worker took it": lambda e: add_failed_job(e, 3, 60, 61, UNKNOWN),
    },
    worker_checks.hung_jobs_end: {
        "its process lives on": lambda e: e.survivors.add(4),
        "it kept its slot for minutes": lambda e: add_hung_job(e, 3, 200, 400, 399, pid=7),
    },
    worker_checks.code_begins_soon: {
        "a late start": lambda e: add_job(e, 3, 60, 64, notes={"started": 63, "succeeded": 64}),
        "a late start after a freeze": lambda e: add_job(
            e, 3, 149, 154, notes={"started": 153, "succeeded": 154}, pid=5
        ),
    },
    worker_checks.code_runs_in_its_lease: {
        "a hung job that gave up its slot": lambda e: add_hung_job(e, 3, 60, 62, 70, pid=7),
        "a child that outlived its supervisor": lambda e: e.runs.append(
            Run(15, 1, "succeeded", 167, 6)
        ),
        "a start before the claim": lambda e: add_job(
            e, 3, 60, 61, notes={"started": 59, "succeeded": 61}
        ),
    },
    checks.no_task_rate_exceeded: {
        "a third start in a second": lambda e: add_narrow(e, 3, 722.3, 722.4, queue="reports"),
    },
    checks.no_claim_in_a_pause: {
        "of a paused task": lambda e: add_narrow(e, 3, 702, 703),
        "of a paused group": lambda e: add_narrow(e, 3, 702, 703, "calls_partner", "tenant:1"),
        "a claim just after a pause": lambda e: add_job(e, 3, 12.5, 13),
        "a claim when one of two keys is lifted": lambda e: add_job(e, 3, 21, 22),
        "a claim in an unanswered namespace pause": lambda e: add_job(e, 3, 31, 32, "emails"),
        "a claim while inactive": lambda e: add_job(e, 3, 41, 42),
    },
    checks.no_cap_exceeded: {
        "one over the cap": lambda e: add_job(e, 3, 6, 7),
        "a task's, from another queue": lambda e: add_narrow(e, 3, 713, 714, queue="reports"),
        "a group's": lambda e: add_narrow(e, 3, 713, 714, "calls_partner", "tenant:1", "reports"),
    },
    group_checks.limits_hold: {
        "a second, from another queue": lambda e: add_grouped(
            e, 3, 501, 501.5, "customer:1", "reports", pid=8
        ),
        "a third under a limit of two": lambda e: add_grouped(e, 3, 502, 502.5, "region:1"),
        "one beside a run that then snoozed": lambda e: add_grouped(
            e, 3, 100.2, 100.8, "customer:1"
        ),
        "one that started too many and then died": lambda e: add_grouped(
            e, 3, 109, 110.5, "customer:1"
        ),
    },
    gate_checks.pauses_hold: {
        "one more than was running": lambda e: add_gated(e, 302, 302.2),
        "a start once it was drained": lambda e: add_gated(e, 309, 309.2),
    },
    gate_checks.caps_hold: {
        "one over the cap": lambda e: add_burst(e, 410, 2, 0.1),
        "a job of Deck's own beside a gate's": lambda e: add_job(e, 3, 405.3, 405.5, "imports"),
        "a worker that woke long before": lambda e: add_burst(e, 410, 2, 0.1, pid=22),
    },
    gate_checks.rates_hold: {
        "a burst after an idle time": lambda e: add_burst(e, 450, 4, 0.01),
        "a little too fast for long": lambda e: add_burst(e, 440, 40, 0.45),
    },
    gate_checks.none_lost_or_repeated: {
        "a job run twice": lambda e: e.gated.runs.append(Run(1, 1, "started", 330, 20)),
        "a job cut short with no kill": lambda e: add_gated(e, 315, None),
        "a job lost after the last kill": lambda e: add_gated(e, None, None, sent=321),
        "two RQ jobs lost to one kill": lambda e: add_gated(e, None, None, engine="rq"),
        "prefetched jobs lost to a kill": lambda e: e.gated.in_broker.clear(),
    },
    checks.counters_exact: {"a counter for no rows": lambda e: e.counters.update(waiting=1)},
    checks.audited_once: {
        "no row": lambda e: e.audit.pop(),
        "two rows": lambda e: e.audit.append(e.audit[0]),
        "a row for nobody": lambda e: e.audit.append(e.audit[0]._replace(actor="nobody")),
        "a row for no change": lambda e: setattr(e.requests[0], "outcome", "unchanged"),
        "another value": lambda e: e.audit[0].after.update(max_workers=2),
        "a time after the answer": lambda e: setattr(e.requests[0], "answered", 0.95),
    },
}


@pytest.mark.parametrize("check", checks.PROPERTIES.values())
def test_a_breach_fails_its_own_check_and_no_other(evidence, check):
    for name, breach in BREACHES[check].items():
        breached = deepcopy(evidence)
        breach(breached)
        assert failed_checks(breached) == [check], name


def test_a_run_with_too_few_pauses_or_a_fault_left_out_falls_short(evidence):
    evidence.requests = [request for request in evidence.requests if request.target != "invoices"]
    evidence.faults = Counter({"PostgreSQL killed": 1, "PostgreSQL frozen": 0})
    counted = figures(evidence)
    assert "Only 1 open-ended pauses; it takes 2." in shortfalls(counted)
    assert shortfalls(counted | LEAST) == ["Only 0 faults: PostgreSQL frozen; it takes 1."]
