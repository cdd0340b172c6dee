"""What a Django worker promises: only the job at fault is harmed, and leases tell the truth."""

from collections import defaultdict
from collections.abc import Iterator

from chaos.attempts import Harms, Leases
from chaos.records import Evidence, Run

DEATHS = ("worker_crashed", "worker_killed", "zombie")
OVERDUE = "start_to_close_timeout"
UNKNOWN = "queues.errors.UnknownTask"
VERDICTS = (*DEATHS, OVERDUE, UNKNOWN)  # Errors that Deck writes, and no handler.
HUNG = ("hanging", "freezing")  # The names of the tasks, and of what they write down.
ENDINGS = ("succeeded", "failed", "snoozed")

BEGIN_WITHIN_SECONDS = 2  # Deck's 1 s, and as much again to get from its check to the handler.
HANG_SECONDS = 120  # It takes about 12, unless the kill waits for a neighbour or the database.


def healthy_jobs_unharmed(evidence: Evidence) -> Iterator[str]:
    """Of every attempt, not only the last. A neighbour that merely hangs is no excuse."""
    leases, harms = Leases(evidence), Harms(evidence)
    for job in evidence.jobs:
        for error in job.errors:
            kind, attempt = error["type"], error["attempt"]
            if kind not in (*DEATHS, OVERDUE) or not (lease := leases.last(job.number, attempt)):
                continue
            killed = harms.killed_at(lease.pid) < lease.end
            frozen = harms.freezes(lease.pid, lease.start, lease.end)
            if kind == OVERDUE:
                explained = evidence.submitted[job.number].task in HUNG
            else:
                explained = killed or (kind == "zombie" and bool(frozen))
            if not explained:
                yield f"Attempt {attempt} of job {job.number} ended as {kind} in a sound process."


def suspects_run_alone(evidence: Evidence) -> Iterator[str]:
    """So a culprit cannot use up a second attempt of its neighbours."""
    ends = {(run.number, run.attempt): run.at for run in evidence.runs if run.event in ENDINGS}
    starts = [run for run in evidence.runs if run.event == "started"]
    unended = {(run.number, run.attempt) for run in starts} - ends.keys()
    suspects = {
        (job.number, error["attempt"] + 1)
        for job in evidence.jobs
        for error in job.errors
        if error["type"] in ("worker_crashed", "worker_killed")
        and (job.number, error["attempt"]) in unended
    }
    by_process: dict[int, list[Run]] = defaultdict(list)
    for run in sorted(evidence.runs, key=lambda run: run.at):
        by_process[run.pid].append(run)
    for pid in {run.pid for run in starts if (run.number, run.attempt) in suspects}:
        running: set[tuple[int, int]] = set()
        for run in by_process[pid]:
            if run.event in ENDINGS:
                running.discard((run.number, run.attempt))
            elif run.event == "started":
                running.add((run.number, run.attempt))
                if len(running) > 1:
                    for number, attempt in running & suspects:
                        suspects.remove((number, attempt))
                        yield f"Attempt {attempt} of job {number} had neighbours after a crash."


def none_failed_as_unknown(evidence: Evidence) -> Iterator[str]:
    for job in evidence.jobs:
        if any(error["type"] == UNKNOWN for error in job.errors):
            yield f"Job {job.number} was taken by a worker that lacks its task."


def hung_jobs_end(evidence: Evidence) -> Iterator[str]:
    leases = Leases(evidence)
    for run in {(r.number, r.attempt): r for r in evidence.runs if r.event in HUNG}.values():
        if run.pid in evidence.survivors:
            yield f"Process {run.pid}, in which job {run.number} hung, was never killed."
        elif (lease := leases.of(run)) and lease.end - lease.start > HANG_SECONDS:
            yield f"Job {run.number} hung for {lease.end - lease.start:.0f} s."


def code_begins_soon(evidence: Evidence) -> Iterator[str]:
    """Counted from the claim's commit, or from when a frozen process woke."""
    leases, harms = Leases(evidence), Harms(evidence)
    for run in evidence.runs:
        if run.event == "started" and (lease := leases.of(run)):
            woke = (freeze.end for freeze in harms.freezes(run.pid, lease.start, run.at))
            if (late := run.at - max([lease.start, *woke])) > BEGIN_WITHIN_SECONDS:
                yield f"Attempt {run.attempt} of job {run.number} began {late:.1f} s late."


def code_runs_in_its_lease(evidence: Evidence) -> Iterator[str]:
    """So a cap on leases is a cap on running code, that of hung jobs included."""
    leases, harms = Leases(evidence), Harms(evidence)
    for run in evidence.runs:
        if (lease := leases.of(run)) is None or lease.start <= run.at <= lease.end:
            continue
        if run.at < lease.start or not harms.freezes(run.pid, lease.start, lease.end):
            yield f"Attempt {run.attempt} of job {run.number} wrote {run.event!r} unleased."
