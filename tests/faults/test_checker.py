"""Each of the chaos checker's properties can fail, and only for its own kind of breach."""

from collections import Counter
from copy import deepcopy

import pytest

from chaos import checks
from chaos.exercise import LEAST, figures, shortfalls
from chaos.handler import stamp
from chaos.records import AuditRow, Evidence, LeaseChange, Request, Run, StoredJob, Submitted


def add_job(evidence, number, claimed, ended, queue="payments"):
    evidence.submitted[number] = Submitted(queue, "django", accepted=True)
    evidence.runs += [Run(number, 1, "started", claimed), Run(number, 1, "succeeded", ended)]
    evidence.jobs.append(StoredJob(number, number, "succeeded", 1, stamp(number, 1), []))
    evidence.leases += [
        LeaseChange(claimed, 1, number, 1, queue),
        LeaseChange(ended, -1, number, 1, queue),
    ]
    evidence.leases.sort()


def add_change(evidence, at, action, outcome, queue="payments", key="", value=None):
    actor = f"operator-{at}"
    answered = outcome and at + 0.1
    evidence.requests.append(Request(actor, action, queue, key, value, at - 0.1, answered, outcome))
    after = {"duration_seconds": value, "max_workers": value}
    audited_as = "set_limits" if action == "cap" else action
    evidence.audit.append(AuditRow(actor, at, audited_as, queue, key, after))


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
    return evidence


def failed_checks(evidence):
    return [check for check in checks.PROPERTIES.values() if list(check(evidence))]


def change_job(evidence, **fields):
    evidence.jobs[0] = evidence.jobs[0]._replace(**fields)


def test_a_sound_run_has_all_seven_properties(evidence):
    assert list(checks.judge(evidence).values()) == [[]] * 7


BREACHES = {
    checks.none_lost: {
        "a job in neither table": lambda e: e.submitted.update({3: e.submitted[1]}),
    },
    checks.one_final_state: {
        "a job in both tables": lambda e: e.jobs.append(e.jobs[0]),
        "a job left running": lambda e: change_job(e, state="running"),
        "another attempt's result": lambda e: change_job(e, result=stamp(1, 2)),
        "a success that no handler had": lambda e: e.runs.remove(Run(1, 1, "succeeded", 12)),
        "a failure with no cause": lambda e: change_job(e, state="failed"),
    },
    checks.within_attempts: {
        "an attempt run twice": lambda e: e.runs.append(e.runs[0]),
        "an attempt too many": lambda e: e.runs.append(Run(1, 2, "started", 50)),
    },
    checks.no_claim_in_a_pause: {
        "a claim just after a pause": lambda e: add_job(e, 3, 12.5, 13),
        "a claim when one of two keys is lifted": lambda e: add_job(e, 3, 21, 22),
        "a claim in an unanswered namespace pause": lambda e: add_job(e, 3, 31, 32, "emails"),
        "a claim while inactive": lambda e: add_job(e, 3, 41, 42),
    },
    checks.no_cap_exceeded: {"one over the cap": lambda e: add_job(e, 3, 6, 7)},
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
    evidence.faults = Counter({"PostgreSQL killed": 1, "PostgreSQL frozen": 0})
    counted = figures(evidence)
    assert "Only 1 open-ended pauses; it takes 2." in shortfalls(counted)
    assert shortfalls(counted | LEAST) == ["Only 0 faults: PostgreSQL frozen; it takes 1."]
