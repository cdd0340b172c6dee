"""What the checker knows. Times are seconds since the epoch, on the one machine's clock."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Submitted(NamedTuple):
    queue: str
    engine: str
    accepted: bool  # If not, the answer was lost, and the job may or may not exist.
    task: str = ""
    group: str = ""


@dataclass
class Request:
    """One control, sent once, with a token that nothing else uses."""

    actor: str
    action: str  # pause, resume, cap, rate, activate or deactivate.
    target: str | None  # A queue, "tasks/NAME" or "groups/NAME". None is the whole namespace.
    key: str = ""
    value: int | None = None  # A pause's seconds, the cap, or starts a second.
    sent: float = 0
    answered: float | None = None
    outcome: str | None = None


class Run(NamedTuple):
    """A line of a handler's journal."""

    number: int
    attempt: int
    event: str  # started; then succeeded, failed or snoozed; or hanging, freezing or crashing.
    at: float
    pid: int


class Harm(NamedTuple):
    pid: int
    kind: str  # killed or frozen.
    start: float
    end: float = math.inf


class StoredJob(NamedTuple):
    id: int
    number: int
    state: str
    attempt: int
    result: Any
    errors: list[dict[str, Any]]


class LeaseChange(NamedTuple):
    committed: float
    change: int  # 1 for a claim, -1 when the lease ended.
    job: int
    attempt: int
    queue: str
    pid: int | None  # Of a Django worker's child.
    task: str = ""
    group: str | None = None
    started: float = 0  # By the claim's own clock.

    @property
    def targets(self) -> tuple[str | None, ...]:
        """Those whose controls apply to it."""
        return None, self.queue, f"tasks/{self.task}", f"groups/{self.group}"


class AuditRow(NamedTuple):
    actor: str
    at: float
    action: str
    target: str | None
    subject: str
    after: dict[str, Any] | None


class Sent(NamedTuple):
    """A Celery or RQ job."""

    queue: str
    engine: str
    at: float


class Reading(NamedTuple):
    """What Deck said of a gated queue."""

    queue: str
    asked: float
    answered: float
    stopped: bool  # It read "Paused", and not "Pausing".
    running: int
    cap: int | None = None  # These two only if they were said to be in force.
    rate: int | None = None


@dataclass
class Gated:
    sent: dict[int, Sent] = field(default_factory=dict)
    readings: list[Reading] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)  # In order of time.
    kills: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # By engine.
    in_broker: set[int] = field(default_factory=set)  # At the end.


@dataclass
class Evidence:
    # From the run's own processes.
    submitted: dict[int, Submitted] = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)  # Planned ones that never ran are 0.
    harms: list[Harm] = field(default_factory=list)
    survivors: set[int] = field(default_factory=set)  # Processes that outlived a hung job's end.
    gated: Gated = field(default_factory=Gated)
    seconds: float = 0
    # From the tables.
    jobs: list[StoredJob] = field(default_factory=list)
    leases: list[LeaseChange] = field(default_factory=list)  # In commit order.
    given_back: int = 0
    audit: list[AuditRow] = field(default_factory=list)
    counters: dict[str, int] = field(default_factory=dict)
    counted: dict[str, int] = field(default_factory=dict)
