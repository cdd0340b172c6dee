"""What became of a dead child, and so of each job that it had leased."""

import signal
from contextlib import suppress
from typing import NamedTuple, Self

from queues.conf import STOP_WITHIN_SECONDS
from queues.dispatch import finish
from queues.tasks.supervisor.children import Child
from queues.tasks.worker.shared import Begun, Phase

CRASHED, KILLED, SHUTDOWN = "worker_crashed", "worker_killed", "worker_shutdown"


class Death(NamedTuple):
    worker: str
    kind: str
    cause: str
    running: set[Begun]
    ended: set[Begun]
    had_served: bool
    was_claiming: bool

    @classmethod
    def of(cls, child: Child) -> Self:
        shared = child.shared
        kind, cause = _cause(child)
        had_served, was_claiming = child.phase != Phase.STARTING, bool(shared.claiming)
        return cls(
            child.name, kind, cause, shared.running(), shared.ended(), had_served, was_claiming
        )

    def report(self, job: int, attempt: int, *, should_stop: bool) -> finish.Report:
        report: finish.Report = {"id": job, "attempt": attempt}
        if (job, attempt) in self.ended:
            detail = "This job's code had ended, but its outcome was not yet stored."
        elif (job, attempt) not in self.running:
            report["unbegun"] = True
            return report
        elif self.kind == SHUTDOWN or (self.kind == KILLED and should_stop):
            detail = "This job was still running."
        elif self.kind == KILLED:
            detail = "This job was running beside it."
        elif others := sorted(one.job for one in self.running - {(job, attempt)}):
            detail = f"A neighbour may be the cause: it was also running {_jobs(others)}."
        else:
            detail = "This was the only job running in it."
        report["error"] = finish.error(self.kind, f"{self.cause} {detail}")
        if self.kind != SHUTDOWN and (job, attempt) in self.running:
            report["alone"] = True
        return report


def _cause(child: Child) -> tuple[str, str]:
    ignored = f"ignored a stop for {STOP_WITHIN_SECONDS} s"
    if child.killed_frozen and child.frozen_on:
        job = child.frozen_on[0]
        return KILLED, f"The worker process was frozen, and was killed when job {job} {ignored}."
    if child.phase == Phase.KILLED_ITSELF:
        return KILLED, f"The worker process was killed, because a job {ignored}."
    if child.shared.time_is_up:
        return SHUTDOWN, "The worker was shutting down, and could wait no longer."
    if (status := child.process.returncode) >= 0:
        return CRASHED, f"The worker process exited with status {status}."
    name = f"signal {-status}"
    with suppress(ValueError):
        name = signal.Signals(-status).name
    hint = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
    return CRASHED, f"The worker process was ended by {name}{hint}."


def _jobs(ids: list[int]) -> str:
    named = ", ".join(map(str, ids[:10])) + (f" and {len(ids) - 10} more" if ids[10:] else "")
    return f"job {named}" if len(ids) == 1 else f"jobs {named}"
