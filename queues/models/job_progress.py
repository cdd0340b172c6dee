from django.db import models


class JobProgress(models.Model):
    """What one attempt's task last passed to `report_progress`.

    It is apart from the job, so that a job that reports none pays nothing. Only the row of a
    running attempt is read, and the sweep deletes the others.
    """

    job_id = models.BigIntegerField()
    attempt = models.IntegerField()
    done = models.BigIntegerField()
    total = models.BigIntegerField(null=True)
    note = models.TextField(blank=True)
    changed_at = models.DateTimeField()

    class Meta:
        db_table = "deck_job_progress"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_job_progress_key", fields=["job_id", "attempt"])
        ]

    def __str__(self) -> str:
        return f"Progress of job {self.job_id}"
