from typing import ClassVar, Self, TypeVar, cast

from django.db import models
from django.db.models import Case, ExpressionWrapper, F, Func, Q, Value, When
from django.db.models.functions import Coalesce, Collate, Left
from django.db.models.lookups import Exact

from queues.models.fields import (
    ChosenTimeField,
    PayloadField,
    optional_unbounded_name_field,
    unbounded_name_field,
)


class State(models.TextChoices):
    SCHEDULED = "scheduled"
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


LIVE_STATES = (State.SCHEDULED, State.WAITING, State.RUNNING)
FINISHED_STATES = (State.SUCCEEDED, State.FAILED, State.CANCELLED)
HAS_REFERENCE = Q(reference__isnull=False)
# As in `deck_has_place`.
PLACE_IN_GROUP = Case(
    When(request_id__isnull=False, then=Value("running")),
    When(aside=True, aside_for__isnull=True, then=Value("aside")),
    When(aside_for__startswith="task/", then=F("aside_for")),
    default=Value("queued"),
    output_field=models.TextField(),
)

AnyJob = TypeVar("AnyJob", bound=models.Model)


class JobManager(models.Manager[AnyJob]):
    """Gives each job its `payload`, wherever that is stored."""

    def get_queryset(self) -> models.QuerySet[AnyJob]:
        payload = Func(
            "id", "own_payload", function="deck_payload", output_field=models.TextField()
        )
        return cast("models.QuerySet[AnyJob]", super().get_queryset().annotate(payload=payload))


class JobFields(models.Model):
    """What a job keeps when it moves from the live table to the finished one."""

    namespace = unbounded_name_field()
    queue = unbounded_name_field()
    engine = unbounded_name_field()
    state = unbounded_name_field()
    task = unbounded_name_field()
    own_payload = PayloadField(db_column="payload", null=True)  # Null for a `LargePayload`.
    priority = models.SmallIntegerField()
    # The caller's own id for an HTTP job, unique in its namespace.
    reference = optional_unbounded_name_field()
    # Part of a Django result id, so that one result's id does not give away the next.
    nonce = models.BigIntegerField(null=True)
    # A label such as "customer:7". The job starts only while fewer than `group_limit` of the
    # namespace's jobs with that label are running.
    group = optional_unbounded_name_field(db_column="group_name")
    group_limit = models.IntegerField(null=True)
    # See `queues.dispatch.enqueue.Options`.
    options = models.JSONField(null=True)
    enqueued_at = models.DateTimeField()
    run_after = ChosenTimeField(null=True)
    # When the next or latest attempt became due.
    ready_at = ChosenTimeField()
    # Counts every lease and never goes back, so it fences out a worker that lost its lease.
    attempt = models.IntegerField(db_default=0)
    # Attempts charged against the maximum.
    spent = models.IntegerField(db_default=0)
    snoozes = models.IntegerField(db_default=0)
    worker = optional_unbounded_name_field()
    first_started_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    # A list of {attempt, worker, started_at, finished_at, type, message, traceback}, and `alone`
    # where the report had it. That `attempt` is the lease's number, as above.
    errors = models.JSONField(null=True)

    payload: str
    objects: ClassVar[JobManager[Self]] = JobManager()

    class Meta:
        abstract = True


class Job(JobFields):
    """A scheduled, waiting or running job."""

    close_by = ChosenTimeField(null=True)
    # The nearest of the deadlines that apply in the present state.
    overdue_at = ChosenTimeField(null=True)
    cancel_requested = models.BooleanField(db_default=False)
    # An answer to its HTTP worker has said so.
    cancel_told = models.BooleanField(db_default=False)
    request_id = optional_unbounded_name_field()
    lease_seconds = models.IntegerField(null=True)
    lease_expires_at = models.DateTimeField(null=True)
    # Whether the worker has shown that it received this lease.
    touched = models.BooleanField(db_default=False)
    # When it last snoozed, unless an attempt has failed since.
    snoozed_at = models.DateTimeField(null=True)
    # Its process died or was killed, so from now on it gets a process to itself.
    alone = models.BooleanField(db_default=False)
    # It waits where claims need not read past it, and why. See `db/sql/aside.sql`.
    # With no reason given, it waits for its group.
    aside = models.BooleanField(db_default=False)
    aside_for = optional_unbounded_name_field()
    # When its group last brought it back. Only from then has it waited for a worker.
    turn_at = models.DateTimeField(null=True)
    # A digest that equal jobs share, until the first claim. See `db/sql/unique.sql`.
    unique_key = models.UUIDField(null=True)

    class Meta:
        db_table = "deck_job"
        default_permissions = ()
        # Each state has one index, since every entry slows every job. None covers the lease's
        # times, so a heartbeat writes no entry.
        indexes = [
            models.Index(
                name="deck_job_scheduled",
                fields=["namespace", "queue", "ready_at", "id"],
                condition=Q(state="scheduled"),
            ),
            models.Index(
                name="deck_job_waiting",
                fields=["namespace", "-queue", "-engine", "-aside", "-priority", "ready_at", "id"],
                condition=Q(state="waiting"),
            ),
            models.Index(
                name="deck_job_aside",
                fields=["namespace", "queue", "engine", "aside_for", "-priority", "ready_at", "id"],
                condition=Q(aside_for__isnull=False),
            ),
            models.Index(
                name="deck_job_running",
                fields=["namespace", "queue", "request_id"],
                condition=Q(state="running"),
            ),
            models.Index(
                name="deck_job_overdue",
                fields=["overdue_at"],
                condition=Q(overdue_at__isnull=False),
            ),
            models.Index(
                name="deck_job_alone",
                fields=["namespace", "queue", "-priority", "ready_at", "id"],
                condition=Q(alone=True),
            ),
            models.Index(
                Collate(PLACE_IN_GROUP, "C"),
                *("namespace", "group", "queue", "engine", F("priority").desc(), "ready_at", "id"),
                name="deck_job_group",
                condition=Q(group__isnull=False),
            ),
            models.Index(name="deck_job_http", fields=["namespace", "id"], condition=HAS_REFERENCE),
        ]
        constraints = [
            models.UniqueConstraint(
                name="deck_job_reference",
                fields=["namespace", "reference"],
                condition=HAS_REFERENCE,
            ),
            models.UniqueConstraint(
                name="deck_job_unique", fields=["unique_key"], condition=Q(unique_key__isnull=False)
            ),
            models.CheckConstraint(
                name="deck_job_state", condition=Q(state__in=[state.value for state in LIVE_STATES])
            ),
            models.CheckConstraint(
                name="deck_job_leased_when_running",
                # Kept short, because PostgreSQL compiles it again for every statement.
                condition=Exact(
                    ExpressionWrapper(Q(state="running"), models.BooleanField()),
                    ExpressionWrapper(Q(request_id__isnull=False), models.BooleanField()),
                ),
            ),
        ]


class FinishedJob(JobFields):
    """A succeeded, failed or cancelled job, under the id it had when live."""

    id = models.BigIntegerField(primary_key=True)
    finished_at = models.DateTimeField()
    result = models.TextField(null=True)  # noqa: DJ001
    error_type = optional_unbounded_name_field()
    # It was asked to stop, never learned of that, and succeeded.
    cancelled_late = models.BooleanField(db_default=False)

    class Meta:
        db_table = "deck_finished_job"
        default_permissions = ()
        indexes = [
            models.Index(
                name="deck_finished_by_state",
                fields=["namespace", "queue", "state", "finished_at", "id"],
            ),
            # Whole names could make an entry too long.
            models.Index(
                *("namespace", "queue", Left("task", 100)),
                Left(Coalesce("error_type", Value(""), output_field=models.TextField()), 100),
                *("finished_at", "id"),
                name="deck_failed_by_error",
                condition=Q(state="failed"),
            ),
            models.Index(
                name="deck_finished_http", fields=["namespace", "id"], condition=HAS_REFERENCE
            ),
            models.Index(
                name="deck_failed_http",
                fields=["namespace", "id"],
                condition=HAS_REFERENCE & Q(state__in=["failed", "cancelled"]),
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                name="deck_finished_reference",
                fields=["namespace", "reference"],
                condition=HAS_REFERENCE,
            ),
            models.CheckConstraint(
                name="deck_finished_state",
                condition=Q(state__in=["succeeded", "failed", "cancelled"]),
            ),
        ]


class LargePayload(models.Model):
    """Kept apart from its job, so that it is not written again when the job changes tables."""

    job_id = models.BigIntegerField(primary_key=True)
    payload = models.TextField()

    class Meta:
        db_table = "deck_large_payload"
        default_permissions = ()
