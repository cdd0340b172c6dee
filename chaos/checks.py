"""The properties. Each check yields a sentence for every breach."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from chaos import group_checks, timeline, worker_checks
from chaos.gated import checks as gate_checks
from chaos.handler import stamp
from chaos.plan import MAX_ATTEMPTS
from chaos.records import AuditRow, Evidence, Request

FINAL = ("succeeded", "failed")
AUDITED_AS = {"pause": ("pause", "move_deadline"), "cap": ("set_limits",), "rate": ("set_limits",)}


def none_lost(evidence: Evidence) -> Iterator[str]:
    stored = {job.number for job in evidence.jobs}
    ran = {run.number for run in evidence.runs}
    for number, job in evidence.submitted.items():
        if (job.accepted or number in ran) and number not in stored:
            yield f"Job {number} was accepted and is in neither table."
    for found in evidence.jobs:
        submitted = evidence.submitted.get(found.number)
        if submitted and found.state == "failed" and found.attempt < MAX_ATTEMPTS[submitted.queue]:
            yield f"Job {found.number} was given up with attempts left."


def one_final_state(evidence: Evidence) -> Iterator[str]:
    """It is stored once, is finished, and its state is what its last attempt really came to."""
    events = {(run.number, run.attempt, run.event) for run in evidence.runs}
    for number, copies in Counter(job.number for job in evidence.jobs).items():
        if copies > 1 or number not in evidence.submitted:
            yield f"Job {number} is stored {copies} times, more often than it was sent."
    for job in evidence.jobs:
        if job.state not in FINAL:
            yield f"Job {job.number} is still {job.state}."
            continue
        endings = [
            (error["attempt"], "failed", error["message"])
            for error in job.errors
            if error["type"] not in worker_checks.VERDICTS
        ]
        if job.state == "succeeded":
            endings.append((job.attempt, "succeeded", job.result))
        for attempt, event, said in endings:
            if said != stamp(job.number, attempt):
                yield f"Attempt {attempt} of job {job.number} was ended by {said!r}."
            elif (job.number, attempt, event) not in events:
                yield f"No handler says that attempt {attempt} of job {job.number} {event}."
        ended = [error["attempt"] for error in job.errors]
        ended += [job.attempt] * (job.state == "succeeded")
        if ended != list(range(1, job.attempt + 1)):
            yield f"Job {job.number} had {job.attempt} attempts, and endings for {ended}."


def within_attempts(evidence: Evidence) -> Iterator[str]:
    """Every run has a lease of its own, so the next two checks cover all that ran."""
    numbers = {job.id: job.number for job in evidence.jobs}
    leased = {(numbers.get(one.job), one.attempt) for one in evidence.leases if one.change > 0}
    starts = Counter((run.number, run.attempt) for run in evidence.runs if run.event == "started")
    snoozes = Counter((run.number, run.attempt) for run in evidence.runs if run.event == "snoozed")
    totals: Counter[int] = Counter()
    for (number, attempt), times in starts.items():
        times = max(1, times - snoozes[number, attempt])  # Each snooze earns one more start.
        totals[number] += times
        if times > 1:
            yield f"Attempt {attempt} of job {number} ran {times} times."
        if (number, attempt) not in leased:
            yield f"Attempt {attempt} of job {number} ran without a lease."
    for number, times in totals.items():
        if times > (allowed := MAX_ATTEMPTS[evidence.submitted[number].queue]):
            yield f"Job {number} ran {times} times, and is allowed {allowed}."


def no_claim_in_a_pause(evidence: Evidence) -> Iterator[str]:
    claims = timeline.Claims(evidence)
    for request, start, end in timeline.holds(evidence):
        for lease, _ in claims.between(request.target, start, end):
            yield (
                f"Job id {lease.job} was claimed from {lease.queue} "
                f"{lease.committed - start:.4f} s into {request.actor}'s {request.action}."
            )


def no_cap_exceeded(evidence: Evidence) -> Iterator[str]:
    """A lowered cap lets running jobs finish, so only a claim can exceed one."""
    claims = timeline.Claims(evidence)
    for request, start, end in timeline.caps(evidence):
        for _, running in claims.between(request.target, start, end):
            if request.value and running > request.value:
                yield f"{request.target} had {running} running under a cap of {request.value}."


def no_task_rate_exceeded(evidence: Evidence) -> Iterator[str]:
    """A commit can be any time late, so this goes by the times that the claims gave their jobs."""
    claims = timeline.Claims(evidence)
    for request, start, end in timeline.task_rates(evidence):
        starts = sorted(one.lease.started for one in claims.between(request.target, start, end))
        for first, beyond in zip(starts, starts[request.value :], strict=False):
            if beyond - first < 1 - 1e-5:  # Times are rounded to microseconds.
                yield f"{request.target} had over {request.value} starts in {beyond - first:.4f} s."


def counters_exact(evidence: Evidence) -> Iterator[str]:
    for name in sorted({*evidence.counters, *evidence.counted}):
        counter, rows = evidence.counters.get(name, 0), evidence.counted.get(name, 0)
        if counter != rows:
            yield f"The counter for {name} says {counter}, and there are {rows}."


def audited_once(evidence: Evidence) -> Iterator[str]:
    """A request that changed nothing has no row, and an unanswered one has at most one."""
    by_actor = defaultdict(list)
    for row in evidence.audit:
        by_actor[row.actor].append(row)
    for request in evidence.requests:
        rows = by_actor.pop(request.actor, [])
        allowed = (0, 1) if request.outcome is None else (request.outcome in timeline.CHANGED,)
        if len(rows) not in allowed:
            yield f"{request} has {len(rows)} audit rows."
        elif rows and not _describes(rows[0], request):
            yield f"{request} is audited as {rows[0]}."
    for actor in by_actor:
        yield f"The audit has a change by {actor}, who sent none."


def _describes(row: AuditRow, request: Request) -> bool:
    field = {"pause": "duration_seconds", **timeline.LIMITS}.get(request.action)
    return (
        row.action in AUDITED_AS.get(request.action, (request.action,))
        and (row.target, row.subject) == (request.target, request.key)
        and (field is None or (row.after or {}).get(field) == request.value)
        and request.sent <= row.at <= (request.answered or row.at)
    )


PROPERTIES: dict[str, Callable[[Evidence], Iterator[str]]] = {
    "No accepted job was lost": none_lost,
    "Each job has one final state": one_final_state,
    "No job ran more often than its attempts allow": within_attempts,
    "No job was harmed without a crash, a kill or a freeze": worker_checks.healthy_jobs_unharmed,
    "After a crash, each job's next attempt ran alone": worker_checks.suspects_run_alone,
    "No job failed because its task was unknown": worker_checks.none_failed_as_unknown,
    "Every hung job was ended": worker_checks.hung_jobs_end,
    "No code began long after its claim": worker_checks.code_begins_soon,
    "No code ran outside its lease": worker_checks.code_runs_in_its_lease,
    "No claim fell inside a pause": no_claim_in_a_pause,
    "No cap was exceeded": no_cap_exceeded,
    "No task started faster than its rate limit": no_task_rate_exceeded,
    "No group ran more jobs than its limit": group_checks.limits_hold,
    "No gated job began in a confirmed pause": gate_checks.pauses_hold,
    "Gates kept to each confirmed cap": gate_checks.caps_hold,
    "Gates kept to each confirmed rate": gate_checks.rates_hold,
    "Gates lost and repeated nothing": gate_checks.none_lost_or_repeated,
    "The counters equal a real count": counters_exact,
    "Every acknowledged change has exactly one audit row": audited_once,
}


def judge(evidence: Evidence) -> dict[str, list[str]]:
    return {promise: list(check(evidence)) for promise, check in PROPERTIES.items()}
