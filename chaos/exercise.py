"""How hard the run was. One that was too easy proves nothing, and fails."""

from collections import Counter
from collections.abc import Collection

from chaos import group_checks, plan, timeline
from chaos.gated import checks as gate_checks
from chaos.records import Evidence

BUSY_SECONDS = 1
BAD = ("crashing", "hanging", "freezing")
FAULT = "faults: "
LEAST = {
    "Django jobs run": 100,
    "HTTP jobs run": 10,
    "attempts recovered as zombies": 1,
    "attempts that crashed their process": 1,
    "attempts that hung": 1,
    "attempts that froze their process": 1,
    "snoozes": 10,
    "jobs of the new task that were passed over": 1,
    "timed pauses": 2,
    "open-ended pauses": 2,
    "namespace pauses": 1,
    "deactivations": 1,
    "holds that stopped a busy queue": 5,
    "claims that reached a cap": 5,
    "starts that reached a group's limit above 1": 5,
    "claims just after a task's pause": 1,
    "claims just after a group's pause": 1,
    "claims that reached a task's cap": 3,
    "claims that reached an operator's cap on a group": 3,
    "claims under a task's rate": 3,
    "Celery jobs run": 20,
    "RQ jobs run": 10,
    "answers that a gated queue was paused and drained": 1,
    "starts that reached a gated queue's confirmed cap": 1,
    "starts under a gated queue's confirmed rate": 1,
}


def figures(evidence: Evidence) -> dict[str, int]:
    claims, holds = timeline.Claims(evidence), timeline.holds(evidence)
    wide = [hold for hold in holds if "/" not in (hold.request.target or "")]
    pauses = [hold.request for hold in wide if hold.request.action == "pause"]
    started = {(run.number, run.attempt) for run in evidence.runs}
    engines = Counter(evidence.submitted[number].engine for number in {n for n, _ in started})
    states = Counter(job.state for job in evidence.jobs)
    zombies = [
        (job.number, error["attempt"])
        for job in evidence.jobs
        for error in job.errors
        if error["type"] == "zombie"
    ]
    did = {
        event: {(r.number, r.attempt) for r in evidence.runs if r.event == event} for event in BAD
    }
    died = {
        (job.number, error["attempt"])
        for job in evidence.jobs
        for error in job.errors
        if error["type"] in ("worker_crashed", "worker_killed")
    }
    in_groups = list(group_checks.starts(evidence))
    unanswered = {request.actor for request in evidence.requests if request.outcome is None}
    return {
        "seconds": round(evidence.seconds),
        "jobs accepted": sum(job.accepted for job in evidence.submitted.values()),
        "jobs sent and unanswered": sum(not job.accepted for job in evidence.submitted.values()),
        "jobs succeeded": states["succeeded"],
        "jobs failed": states["failed"],
        "Django jobs run": engines["django"],
        "HTTP jobs run": engines["http"],
        "attempts run": len(started),
        "attempts recovered as zombies": len(zombies),
        "zombies that had not started": len(set(zombies) - started),
        "attempts that crashed their process": len(did["crashing"]),
        "attempts that hung": len(did["hanging"]),
        "attempts that froze their process": len(did["freezing"]),
        "healthy attempts that died with their process": len(died.difference(*did.values())),
        "leases given back": evidence.given_back,
        "snoozes": sum(run.event == "snoozed" for run in evidence.runs),
        "jobs of the new task that were passed over": _passed_over(evidence),
        "controls answered": len(evidence.requests) - len(unanswered),
        "controls unanswered": len(unanswered),
        "controls unanswered that took effect": sum(r.actor in unanswered for r in evidence.audit),
        "timed pauses": sum(pause.value is not None for pause in pauses),
        "open-ended pauses": sum(pause.value is None for pause in pauses),
        "namespace pauses": sum(pause.target is None for pause in pauses),
        "deactivations": len(wide) - len(pauses),
        "holds that stopped a busy queue": sum(
            bool(claims.between(request.target, start - BUSY_SECONDS, start))
            for request, start, _ in wide
        ),
        "claims that reached a cap": _at_cap(evidence, claims, plan.CONTROLLED_QUEUES),
        "claims that reached a task's cap": _at_cap(evidence, claims, plan.NARROW_TASKS),
        "claims that reached an operator's cap on a group": _at_cap(
            evidence, claims, plan.NARROW_GROUPS
        ),
        "claims just after a task's pause": _after(holds, claims, plan.NARROW_TASKS),
        "claims just after a group's pause": _after(holds, claims, plan.NARROW_GROUPS),
        "claims under a task's rate": sum(
            len(claims.between(request.target, start, end))
            for request, start, end in timeline.task_rates(evidence)
        ),
        "starts in a limited group": len(in_groups),
        "starts that reached a group's limit above 1": sum(
            1 < len(running) == plan.GROUP_LIMITS[group] for group, running in in_groups
        ),
        **_gated(evidence),
        **{FAULT + name: times for name, times in evidence.faults.items()},
    }


def _at_cap(evidence: Evidence, claims: timeline.Claims, targets: Collection[str]) -> int:
    return sum(
        claim.running == request.value
        for request, start, end in timeline.caps(evidence)
        if request.target in targets
        for claim in claims.between(request.target, start, end)
    )


def _after(holds: list[timeline.Span], claims: timeline.Claims, targets: Collection[str]) -> int:
    return sum(
        len(claims.between(request.target, end, end + BUSY_SECONDS))
        for request, _, end in holds
        if request.target in targets
    )


def _gated(evidence: Evidence) -> dict[str, int]:
    gated = evidence.gated
    ended = {run.number for run in gated.runs if run.event == "succeeded"}
    engines = Counter(gated.sent[number].engine for number in ended)
    unended = gated.sent.keys() - ended
    early = [seconds for *_, seconds in gate_checks.under_rates(evidence)]
    return {
        "Celery jobs run": engines["celery"],
        "RQ jobs run": engines["rq"],
        "gated jobs lost to a kill": len(unended - gated.in_broker),
        "gated jobs that a kill left in Redis": len(unended & gated.in_broker),
        "answers that a gated queue was paused and drained": sum(
            not one.reading.running for one in gate_checks.confirmed_pauses(evidence)
        ),
        "starts that reached a gated queue's confirmed cap": sum(
            running == cap for _, cap, _, running in gate_checks.under_caps(evidence)
        ),
        "starts under a gated queue's confirmed rate": len(early),
        "ms that the earliest was ahead of its rate": round(1000 * max(early, default=0)),
    }


def _passed_over(evidence: Evidence) -> int:
    """A later job of their queue was claimed first."""
    new = {job.id for job in evidence.jobs if evidence.submitted[job.number].task == "added"}
    latest: Counter[str] = Counter()
    passed = 0
    for lease in evidence.leases:
        if lease.change > 0:
            passed += lease.job in new and lease.job < latest[lease.queue]
            new.discard(lease.job)
            latest[lease.queue] = max(latest[lease.queue], lease.job)
    return passed


def shortfalls(counted: dict[str, int]) -> list[str]:
    least = LEAST | {name: 1 for name in counted if name.startswith(FAULT)}
    return [
        f"Only {counted[name]} {name}; it takes {needed}."
        for name, needed in least.items()
        if counted[name] < needed
    ]
