from queues.models.access import Binding, GroupBinding, Identity, Person, Token
from queues.models.audit import AuditEntry, Delivery
from queues.models.confirmations import Confirmation
from queues.models.counts import Count, CountChange, Minute, SampledMinute, Sweep
from queues.models.engines import Engine
from queues.models.floors import Floor
from queues.models.gate_totals import GateFailure, GateTotals
from queues.models.job_progress import JobProgress
from queues.models.jobs import FinishedJob, Job, LargePayload, State
from queues.models.narrow_limits import NarrowLimit
from queues.models.pauses import Pause, Window
from queues.models.queues import Namespace, Queue
from queues.models.recurring import Declaration, TaskSchedule
from queues.models.repairs import Repair, RepairBatch
from queues.models.shares import Share
from queues.models.task_counts import NameCount, TaskMinute, TaskTotal
from queues.models.trials import Attempt, Trial, Trip
from queues.models.workers import BuildDrain, Worker

__all__ = [
    "Attempt",
    "AuditEntry",
    "Binding",
    "BuildDrain",
    "Confirmation",
    "Count",
    "CountChange",
    "Declaration",
    "Delivery",
    "Engine",
    "FinishedJob",
    "Floor",
    "GateFailure",
    "GateTotals",
    "GroupBinding",
    "Identity",
    "Job",
    "JobProgress",
    "LargePayload",
    "Minute",
    "NameCount",
    "Namespace",
    "NarrowLimit",
    "Pause",
    "Person",
    "Queue",
    "Repair",
    "RepairBatch",
    "SampledMinute",
    "Share",
    "State",
    "Sweep",
    "TaskMinute",
    "TaskSchedule",
    "TaskTotal",
    "Token",
    "Trial",
    "Trip",
    "Window",
    "Worker",
]
