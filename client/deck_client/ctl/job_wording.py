"""Lays out jobs and failures."""

from deck_client.ctl import wording
from deck_client.ctl.deck import Answer

TIME_HEADINGS = {"scheduled": "DUE", "waiting": "DUE", "running": "STARTED"}
LONGEST_DETAIL = 80
OBSTACLES = {
    "overdue": "its deadline has passed",
    "scheduled": "it is not due yet",
    "held": "it is held",
    "narrow": "its task or group is paused or limited",
    "group": "it waits for its group",
    "at_limit": "the queue is at its limit",
    "rate_limited": "the queue has a rate limit",
    "no_worker": "no worker serves the queue",
    "no_worker_for_task": "no live worker knows this task",
    "draining_build": "its workers are draining",
    "in_line": "it is in line for a free worker",
}


def rows(answer: Answer) -> list[str]:
    headings = ("ID", "QUEUE", "TASK", TIME_HEADINGS.get(answer["state"], "FINISHED"), "DETAIL")
    listed = [
        (str(job["id"]), job["task_queue"], job["task"], wording.utc(job["at"]), _detail(job))
        for job in answer["jobs"]
    ]
    lines = wording.table([headings, *listed], left=5) if listed else ["No job matches."]
    if answer["next"]:
        lines.append("More may match. Raise --limit, or narrow the filters.")
    if counts := [f"{jobs:,} {state}" for state, jobs in (answer["counts"] or {}).items() if jobs]:
        lines += ["", f"In all: {', '.join(counts)}. Choose with --state."]
    return lines


def _detail(job: Answer) -> str:
    error = ": ".join(filter(None, [job["error_type"], job["message_start"]]))
    stop = job["stop_reason"] and f"asked to stop ({job['stop_reason']})"
    said = stop or (job["progress"] or {}).get("text") or error or job["arguments_start"] or ""
    return said if len(said) <= LONGEST_DETAIL else f"{said[: LONGEST_DETAIL - 3]}..."


def details(job: Answer) -> list[str]:
    progress = job["progress"] or {}
    times = ("enqueued_at", "due_at", "started_at", "finished_at", "deadline")
    facts = {
        "Task": job["task"],
        "Queue": job["task_queue"],
        "Engine": job["engine"],
        "Result id": job["result_id"],
        "Reference": job["reference"],
        "Group": job["group"],
        "Priority": str(job["priority"]),
        "Attempts": f"{job['attempts_used']} of {job['max_attempts']} used",
        "Worker": job["worker_id"],
        **{at.removesuffix("_at").capitalize(): job[at] and wording.utc(job[at]) for at in times},
        "Progress": " ".join(filter(None, [progress.get("text"), progress.get("note")])),
        "Asked to stop": job["stop_reason"],
        "Not running": "; ".join(OBSTACLES.get(one, one) for one in job["obstacles"]),
    }
    known = [(f"  {label}", text) for label, text in facts.items() if text]
    lines = [f"Job {job['id']} in namespace {job['namespace']}: {job['state']}"]
    lines += wording.table(known, left=2)
    lines += wording.holds(job) if job["holds"] else []
    lines += _block("Arguments:", job["arguments"]) + _block("Result:", job["result"])
    for error in job["errors"]:
        attempt = f"Attempt {error['number']}" if error["number"] else "Before any attempt"
        heading = f"{attempt}, {wording.utc(error['finished_at'])}: {error['error_type']}"
        lines += _block(heading, error["traceback"] or error["message"]) or [heading]
    if not job["inspectable"]:
        lines.append("Arguments, results, error messages and tracebacks need the operator role.")
    return lines


def _block(heading: str, text: str | None) -> list[str]:
    """Behind a bar, so that no line of the text can pass for one of deckctl's."""
    return [heading, *(f"  | {line}" for line in text.rstrip().split("\n"))] if text else []


def failures(answer: Answer) -> list[str]:
    def row(group: Answer, count: str) -> list[str]:
        names = [group["task_queue"], group["task"], group["error_type"]]
        return [*names, wording.utc(group["last_at"]), count]

    listed = [
        row(one, "at least " * one["partial"] + f"{one['count']:,}") for one in answer["groups"]
    ]
    listed += [
        row(one, f"{one['failed']:,} on {one['engine']}, and {one['retried']:,} retried")
        for one in answer["gate_groups"]
    ]
    if not listed:
        return ["No failure that Deck knows of matches."]
    lines = wording.table([("QUEUE", "TASK", "ERROR", "LAST", "JOBS"), *listed], left=4)
    more = answer["groups_not_shown"] + answer["gate_groups_not_shown"]
    return [*lines, f"And {more:,} smaller groups."] if more else lines
