"""The ways in which a queue can need attention, and their words."""

from enum import StrEnum


class Finding(StrEnum):
    """The most urgent first."""

    BROKEN = "broken"
    NO_WORKER = "no-worker"
    DRAINING = "draining"
    UNKNOWN_TASK = "unknown-task"
    NO_LIVE_WORKER = "no-live-worker"
    NO_GATE = "no-gate"
    UNLIMITED = "limit-not-enforced"
    OVERDUE = "overdue"
    CANCELLING = "cancelling"
    FAILING = "failing"
    UNRUN = "unrun"
    BEHIND = "behind"
    SILENT = "silent"
    WORKERS_LEFT = "workers-left"
    PAUSING = "pausing"
    PAUSED = "paused"
    ON_TRIAL = "on-trial"
    INACTIVE = "inactive"

    @property
    def tone(self) -> str:
        """Red needs action, and amber is held by a person."""
        if self in (Finding.PAUSING, Finding.PAUSED, Finding.ON_TRIAL, Finding.INACTIVE):
            return "held"
        return "neutral" if self is Finding.WORKERS_LEFT else "danger"

    @property
    def lacks_worker(self) -> bool:
        return self in (
            Finding.NO_WORKER,
            Finding.DRAINING,
            Finding.UNKNOWN_TASK,
            Finding.NO_LIVE_WORKER,
            Finding.NO_GATE,
            Finding.WORKERS_LEFT,
        )

    @property
    def label(self) -> str:
        return WORDS[self][0]


# The label, then what is said of one queue and of several.
WORDS = {
    Finding.BROKEN: ("Broken gate", "has a broken gate", "have broken gates"),
    Finding.NO_WORKER: ("No worker", "has work and no worker", "have work and no worker"),
    Finding.DRAINING: (
        "No worker",
        "has work and no worker outside a draining build",
        "have work and no worker outside a draining build",
    ),
    Finding.UNKNOWN_TASK: (
        "Unknown task",
        "has a task that no live worker knows",
        "have tasks that no live worker knows",
    ),
    Finding.NO_LIVE_WORKER: ("No live worker", "has no live worker", "have no live worker"),
    Finding.NO_GATE: ("No gate connected", "is missing a gate", "are missing a gate"),
    Finding.UNLIMITED: (
        "Limit not enforced",
        "has a worker that ignores its limits",
        "have workers that ignore their limits",
    ),
    Finding.OVERDUE: (
        "Overdue job",
        "is still running overdue work",
        "are still running overdue work",
    ),
    Finding.CANCELLING: (
        "Cancelled job",
        "is still running cancelled work",
        "are still running cancelled work",
    ),
    Finding.FAILING: ("Failing", "is failing", "are failing"),
    Finding.UNRUN: ("Failing unrun", "has jobs that failed unrun", "have jobs that failed unrun"),
    Finding.BEHIND: ("Falling behind", "is falling behind", "are falling behind"),
    Finding.SILENT: ("Silent worker", "has a silent worker", "have silent workers"),
    Finding.WORKERS_LEFT: ("No worker running", "has no worker running", "have no worker running"),
    Finding.PAUSING: ("Pausing", "is not yet confirmed paused", "are not yet confirmed paused"),
    Finding.PAUSED: ("Paused", "is paused", "are paused"),
    Finding.ON_TRIAL: ("On trial", "is on trial", "are on trial"),
    Finding.INACTIVE: ("Inactive", "is inactive with work", "are inactive with work"),
}
