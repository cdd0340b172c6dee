"""Finds a job by whichever of its ids someone has."""

import re
from typing import Any

from queues import names
from queues.access import Principal
from queues.reports.job_details import find_job
from queues.tasks.results import split_result_id


def jobs_known_as(principal: Principal, namespace: str, text: str) -> dict[int, str]:
    """By job, how the text was read. A number may be one job's id and another's reference."""
    text = names.text(text.strip(), "id", names.LONGEST_NAME)
    readings: dict[str, dict[str, Any]] = {}
    if number := re.fullmatch(r"#?([0-9]{1,18})", text):
        readings["job id"] = {"id": int(number[1])}
    if parts := split_result_id(text):
        readings["result id"] = {"id": parts[0], "nonce": parts[1]}
    readings["reference"] = {"reference": text}
    return {
        job_id: reading
        for reading, match in readings.items()
        if (job_id := find_job(principal, namespace, **match)) is not None
    }
