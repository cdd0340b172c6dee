import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.datetime
import django.db.models.lookups
from django.conf import settings
from django.db import migrations, models

import queues.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="CountChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField(db_collation="C")),
                ("queue", models.TextField(db_collation="C")),
                ("engine", models.TextField(db_collation="C")),
                ("state", models.TextField(db_collation="C")),
                ("change", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                ("retried", models.BooleanField(db_default=False)),
            ],
            options={
                "db_table": "deck_count_change",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="LargePayload",
            fields=[
                ("job_id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("payload", models.TextField()),
            ],
            options={
                "db_table": "deck_large_payload",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Sweep",
            fields=[
                (
                    "step",
                    models.CharField(
                        db_collation="C", max_length=64, primary_key=True, serialize=False
                    ),
                ),
                ("ran_at", models.DateTimeField()),
                ("gap_began_at", models.DateTimeField(null=True)),
                ("gap_ended_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "deck_sweep",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("actor", models.CharField(max_length=255)),
                ("actor_type", models.CharField(db_collation="C", max_length=32)),
                ("actor_id", models.CharField(db_collation="C", max_length=255)),
                ("entrance", models.CharField(db_collation="C", max_length=16)),
                ("action", models.CharField(db_collation="C", max_length=32)),
                ("namespace", models.CharField(blank=True, db_collation="C", max_length=128)),
                (
                    "queue",
                    models.CharField(blank=True, db_collation="C", max_length=255, null=True),
                ),
                ("subject", models.CharField(blank=True, max_length=255)),
                ("before", models.JSONField(blank=True, null=True)),
                ("after", models.JSONField(blank=True, null=True)),
                ("reason", models.TextField(blank=True)),
            ],
            options={
                "verbose_name_plural": "audit entries",
                "db_table": "deck_audit_entry",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["at", "id"], name="deck_audit_by_time"),
                    models.Index(fields=["namespace", "at", "id"], name="deck_audit_by_namespace"),
                    models.Index(
                        fields=["namespace", "queue", "at", "id"], name="deck_audit_by_queue"
                    ),
                    models.Index(fields=["actor", "at", "id"], name="deck_audit_by_actor"),
                ],
            },
        ),
        migrations.CreateModel(
            name="BuildDrain",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("queue", models.CharField(db_collation="C", max_length=255)),
                ("build", models.CharField(blank=True, db_collation="C", max_length=255)),
                ("drained_at", models.DateTimeField()),
                ("drained_by", models.JSONField()),
            ],
            options={
                "db_table": "deck_build_drain",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "queue", "build"), name="deck_build_drain_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Count",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField(db_collation="C")),
                ("queue", models.TextField(db_collation="C")),
                ("engine", models.TextField(db_collation="C")),
                ("state", models.TextField(db_collation="C")),
                ("total", models.BigIntegerField()),
                ("entered", models.BigIntegerField()),
            ],
            options={
                "db_table": "deck_count",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "queue", "engine", "state"), name="deck_count_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message", models.JSONField()),
                ("created_at", models.DateTimeField()),
                ("due_at", models.DateTimeField()),
                ("tries", models.IntegerField(db_default=0)),
                ("sending_until", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "deck_delivery",
                "default_permissions": (),
                "indexes": [models.Index(fields=["due_at"], name="deck_delivery_due")],
            },
        ),
        migrations.CreateModel(
            name="FinishedJob",
            fields=[
                ("namespace", models.TextField(db_collation="C")),
                ("queue", models.TextField(db_collation="C")),
                ("engine", models.TextField(db_collation="C")),
                ("state", models.TextField(db_collation="C")),
                ("task", models.TextField(db_collation="C")),
                ("payload", queues.models.fields.PayloadField(null=True)),
                ("priority", models.SmallIntegerField()),
                ("reference", models.TextField(db_collation="C", null=True)),
                ("nonce", models.BigIntegerField(null=True)),
                ("options", models.JSONField(null=True)),
                ("enqueued_at", models.DateTimeField()),
                ("run_after", models.DateTimeField(null=True)),
                ("ready_at", models.DateTimeField()),
                ("attempt", models.IntegerField(db_default=0)),
                ("spent", models.IntegerField(db_default=0)),
                ("worker", models.TextField(db_collation="C", null=True)),
                ("first_started_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("heartbeat_at", models.DateTimeField(null=True)),
                ("errors", models.JSONField(null=True)),
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("finished_at", models.DateTimeField()),
                ("result", models.TextField(null=True)),
                ("error_type", models.TextField(db_collation="C", null=True)),
            ],
            options={
                "db_table": "deck_finished_job",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        fields=["namespace", "queue", "state", "finished_at", "id"],
                        name="deck_finished_by_state",
                    ),
                    models.Index(
                        condition=models.Q(("reference__isnull", False)),
                        fields=["namespace", "id"],
                        name="deck_finished_http",
                    ),
                    models.Index(
                        condition=models.Q(
                            ("reference__isnull", False), ("state__in", ["failed", "cancelled"])
                        ),
                        fields=["namespace", "id"],
                        name="deck_failed_http",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("reference__isnull", False)),
                        fields=("namespace", "reference"),
                        name="deck_finished_reference",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("state__in", ["succeeded", "failed", "cancelled"])),
                        name="deck_finished_state",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField(db_collation="C")),
                ("queue", models.TextField(db_collation="C")),
                ("engine", models.TextField(db_collation="C")),
                ("state", models.TextField(db_collation="C")),
                ("task", models.TextField(db_collation="C")),
                ("payload", queues.models.fields.PayloadField(null=True)),
                ("priority", models.SmallIntegerField()),
                ("reference", models.TextField(db_collation="C", null=True)),
                ("nonce", models.BigIntegerField(null=True)),
                ("options", models.JSONField(null=True)),
                ("enqueued_at", models.DateTimeField()),
                ("run_after", models.DateTimeField(null=True)),
                ("ready_at", models.DateTimeField()),
                ("attempt", models.IntegerField(db_default=0)),
                ("spent", models.IntegerField(db_default=0)),
                ("worker", models.TextField(db_collation="C", null=True)),
                ("first_started_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("heartbeat_at", models.DateTimeField(null=True)),
                ("errors", models.JSONField(null=True)),
                ("close_by", models.DateTimeField(null=True)),
                ("overdue_at", models.DateTimeField(null=True)),
                ("cancel_requested", models.BooleanField(db_default=False)),
                ("request_id", models.TextField(db_collation="C", null=True)),
                ("lease_seconds", models.IntegerField(null=True)),
                ("lease_expires_at", models.DateTimeField(null=True)),
                ("touched", models.BooleanField(db_default=False)),
            ],
            options={
                "db_table": "deck_job",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "scheduled")),
                        fields=["namespace", "queue", "ready_at", "id"],
                        name="deck_job_scheduled",
                    ),
                    models.Index(
                        condition=models.Q(("state", "waiting")),
                        fields=["namespace", "-queue", "-engine", "-priority", "ready_at", "id"],
                        name="deck_job_waiting",
                    ),
                    models.Index(
                        condition=models.Q(("state", "running")),
                        fields=["namespace", "queue", "request_id"],
                        name="deck_job_running",
                    ),
                    models.Index(
                        condition=models.Q(("overdue_at__isnull", False)),
                        fields=["overdue_at"],
                        name="deck_job_overdue",
                    ),
                    models.Index(
                        condition=models.Q(("reference__isnull", False)),
                        fields=["namespace", "id"],
                        name="deck_job_http",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("reference__isnull", False)),
                        fields=("namespace", "reference"),
                        name="deck_job_reference",
                    ),
                    models.CheckConstraint(
                        condition=django.db.models.lookups.Exact(
                            models.ExpressionWrapper(
                                models.Q(("state", "running")), models.BooleanField()
                            ),
                            models.ExpressionWrapper(
                                models.Q(("request_id__isnull", False)), models.BooleanField()
                            ),
                        ),
                        name="deck_job_leased_when_running",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Minute",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("queue", models.CharField(db_collation="C", max_length=255)),
                ("minute", models.DateTimeField()),
                ("succeeded", models.BigIntegerField(db_default=0)),
                ("failed", models.BigIntegerField(db_default=0)),
                ("retried", models.BigIntegerField(db_default=0)),
                ("waiting", models.BigIntegerField(db_default=0)),
                ("oldest_wait_seconds", models.FloatField(db_default=0)),
            ],
            options={
                "db_table": "deck_minute",
                "default_permissions": (),
                "indexes": [models.Index(fields=["minute"], name="deck_minute_age")],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "queue", "minute"), name="deck_minute_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Namespace",
            fields=[
                (
                    "name",
                    models.CharField(
                        db_collation="C", max_length=128, primary_key=True, serialize=False
                    ),
                ),
                ("description", models.TextField(blank=True)),
                ("retention_days", models.PositiveSmallIntegerField(default=7)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "updated_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "db_table": "deck_namespace",
                "default_permissions": (),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("retention_days__range", (1, 365))),
                        name="deck_namespace_retention",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Queue",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("name", models.CharField(db_collation="C", max_length=255)),
                ("active", models.BooleanField(db_default=True, default=True)),
                ("deactivated_at", models.DateTimeField(blank=True, null=True)),
                ("deactivated_by", models.JSONField(blank=True, null=True)),
                ("deactivation_reason", models.TextField(blank=True)),
                ("max_workers", models.PositiveIntegerField(blank=True, null=True)),
                ("zombie_timeout_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("max_attempts", models.PositiveIntegerField(blank=True, null=True)),
                ("rate_limit", models.PositiveIntegerField(blank=True, null=True)),
                ("rate_period_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("next_start_at", models.DateTimeField(blank=True, null=True)),
                ("gated_engines", models.JSONField(blank=True, db_default=[], default=list)),
            ],
            options={
                "db_table": "Queues",
                "permissions": [
                    ("view", "Can see Deck's pages and queue state"),
                    ("inspect", "Can see payloads, results, tracebacks and the audit"),
                    ("control", "Can pause, resume, set limits and repair jobs"),
                    ("purge", "Can purge jobs"),
                    ("manage", "Can manage Deck's users, tokens and namespaces"),
                ],
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("namespace", "name"), name="deck_queue_name"),
                    models.CheckConstraint(
                        condition=models.Q(("name", ""), _negated=True), name="deck_queue_named"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("max_workers__gte", 1)),
                        name="deck_queue_cap_is_no_pause",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("zombie_timeout_seconds__gte", 5)),
                        name="deck_queue_zombie_timeout",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("max_attempts__gte", 1)), name="deck_queue_attempts"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("rate_limit__isnull", True), ("rate_period_seconds__isnull", True)
                            ),
                            models.Q(
                                ("rate_limit__gte", 1),
                                ("rate_limit__isnull", False),
                                ("rate_period_seconds__in", [1, 60, 3600]),
                                ("rate_period_seconds__isnull", False),
                            ),
                            _connector="OR",
                        ),
                        name="deck_queue_rate",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("active", True), ("deactivated_at__isnull", False), _connector="OR"
                        ),
                        name="deck_queue_inactive_says_when",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Repair",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("action", models.CharField(db_collation="C", max_length=16)),
                ("status", models.CharField(db_collation="C", default="preview", max_length=16)),
                ("selection", models.TextField()),
                ("shortfall", models.TextField(blank=True)),
                ("queues", models.JSONField()),
                ("states", models.JSONField()),
                ("job_id", models.BigIntegerField(null=True)),
                ("total", models.IntegerField()),
                ("done", models.IntegerField(default=0)),
                ("skipped", models.IntegerField(default=0)),
                ("arguments", models.TextField(blank=True)),
                ("reason", models.TextField(blank=True)),
                ("expires_at", models.DateTimeField()),
                ("confirmed_at", models.DateTimeField(null=True)),
                ("confirmed_by", models.JSONField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("stopped_by", models.JSONField(null=True)),
            ],
            options={
                "db_table": "deck_repair",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "running")),
                        fields=["id"],
                        name="deck_repair_running",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="RepairBatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("jobs", models.JSONField()),
                (
                    "repair",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="batches",
                        to="queues.repair",
                    ),
                ),
            ],
            options={
                "db_table": "deck_repair_batch",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(db_collation="C", max_length=100)),
                ("digest", models.CharField(db_collation="C", max_length=64)),
                ("role", models.CharField(db_collation="C", max_length=16)),
                ("namespaces", models.JSONField(blank=True, default=list)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                ("last_used_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "db_table": "deck_token",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("digest",), name="deck_token_digest"),
                    models.UniqueConstraint(
                        condition=models.Q(("revoked_at__isnull", True)),
                        fields=("name",),
                        name="deck_token_name",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Window",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                (
                    "queue",
                    models.CharField(blank=True, db_collation="C", max_length=255, null=True),
                ),
                ("reason", models.TextField(blank=True)),
                ("cron", models.CharField(blank=True, max_length=255)),
                ("once_at", models.DateTimeField(blank=True, null=True)),
                ("time_zone", models.CharField(max_length=64)),
                ("duration_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("until", models.TimeField(blank=True, null=True)),
                ("stored_until", models.DateTimeField(blank=True, null=True)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("created_by", models.JSONField()),
                ("removed_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "db_table": "deck_window",
                "default_permissions": (),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("cron", ""), ("once_at__isnull", False)),
                            models.Q(
                                models.Q(("cron", ""), _negated=True), ("once_at__isnull", True)
                            ),
                            _connector="OR",
                        ),
                        name="deck_window_once_or_cron",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("duration_seconds__isnull", False), ("until__isnull", True)),
                            models.Q(("duration_seconds__isnull", True), ("until__isnull", False)),
                            _connector="OR",
                        ),
                        name="deck_window_duration_or_until",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("name", models.CharField(db_collation="C", max_length=255)),
                ("engine", models.CharField(db_collation="C", max_length=16)),
                ("host", models.CharField(blank=True, max_length=255)),
                ("build", models.CharField(blank=True, db_collation="C", max_length=255)),
                ("queues", models.JSONField()),
                ("slots", models.IntegerField(null=True)),
                ("details", models.JSONField(default=dict)),
                (
                    "first_seen_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("last_seen_at", models.DateTimeField()),
                ("silent_after_seconds", models.IntegerField()),
                ("gone_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "deck_worker",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("namespace", "name"), name="deck_worker_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="Binding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "deck_binding",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("user", "namespace"), name="deck_binding_key")
                ],
            },
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                (
                    "queue",
                    models.CharField(blank=True, db_collation="C", max_length=255, null=True),
                ),
                ("key", models.CharField(db_collation="C", max_length=64)),
                ("reason", models.TextField(blank=True)),
                ("paused_at", models.DateTimeField()),
                ("paused_by", models.JSONField()),
                ("deadline", models.DateTimeField(blank=True, null=True)),
                ("duration_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("moved_by", models.JSONField(blank=True, null=True)),
                ("resumed_at", models.DateTimeField(blank=True, null=True)),
                ("resumed_by", models.JSONField(blank=True, null=True)),
                ("settled", models.BooleanField(default=True)),
                ("reminded_at", models.DateTimeField(blank=True, null=True)),
                (
                    "window",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="queues.window",
                    ),
                ),
            ],
            options={
                "db_table": "dw_task_queue_pauses",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        models.F("namespace"),
                        django.db.models.functions.comparison.Coalesce("queue", models.Value("")),
                        models.F("paused_at"),
                        condition=models.Q(("resumed_at__isnull", True)),
                        name="deck_pause_unended",
                    ),
                    models.Index(
                        condition=models.Q(("resumed_at__isnull", True)),
                        fields=["paused_at"],
                        name="deck_pause_begun",
                    ),
                    models.Index(
                        condition=models.Q(("resumed_at__isnull", True), ("window__isnull", False)),
                        fields=["window", "deadline"],
                        name="deck_pause_of_window",
                    ),
                    models.Index(
                        fields=["namespace", "queue", "paused_at"], name="deck_pause_history"
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("namespace"),
                        django.db.models.functions.comparison.Coalesce("queue", models.Value("")),
                        models.F("key"),
                        condition=models.Q(("resumed_at__isnull", True), ("window__isnull", True)),
                        name="deck_pause_one_per_key",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("queue", ""), _negated=True),
                        name="deck_pause_queue_named",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("deadline__gt", models.F("paused_at"))),
                        name="deck_pause_deadline_follows",
                    ),
                ],
            },
        ),
    ]
