"""A user's program. It runs under each release and today's code, so it uses documented names."""

import json
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from queues.tasks import enqueue_many, task

AWKWARD = [float("nan"), float("-inf"), 2**200, 1e-320, "a\0b", "\ud800", {"z": "é😀", "a": "'\\"}]
LARGE = "".join(f"{number:x}" for number in range(60_000))
FIXED = Path("fixed")
IDS = Path("result-ids.json")


@task
def echo(value, note=None):
    return value


@task(start_to_close=timedelta(hours=1), schedule_to_close=timedelta(days=30))
async def echo_async(value):
    return value


@task
def fail_until_fixed(value):
    if not FIXED.exists():
        raise ValueError("The vendor said \0 and \ud800")
    return value


@task
def hang_until_fixed(value):
    while not FIXED.exists():
        time.sleep(0.1)
    return value


def enqueue_early():
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    _remember(
        succeeded=echo.using(queue_name="emails").enqueue(AWKWARD, note="\0"),
        succeeded_large=echo_async.using(queue_name="emails").enqueue(LARGE),
        failed=fail_until_fixed.using(queue_name="emails").enqueue([LARGE, AWKWARD]),
        scheduled=echo.using(queue_name="emails", run_after=tomorrow).enqueue("tomorrow"),
        cancelled=echo.using(queue_name="emails", run_after=tomorrow).enqueue(LARGE),
        throttled_retry=fail_until_fixed.using(queue_name="throttled").enqueue("again"),
        running=hang_until_fixed.using(queue_name="interrupted").enqueue("interrupted"),
        paused=echo.using(queue_name="payments", priority=-7).enqueue(AWKWARD),
        paused_large=echo_async.using(queue_name="payments").enqueue([LARGE, AWKWARD]),
        inactive=echo.using(queue_name="exports/EU west").enqueue("inactive"),
        in_a_window=echo.using(queue_name="reports").enqueue("in a window"),
    )


def enqueue_late(count=3):
    results = enqueue_many((echo.using(queue_name="late"), [n], {}) for n in range(count))
    _remember(**{f"late_{result.id}": result for result in results})


def _remember(**results):
    known = json.loads(IDS.read_text()) if IDS.exists() else {}
    IDS.write_text(json.dumps(known | {name: result.id for name, result in results.items()}))


def print_results():
    """Values are printed with `ascii`, so that NaN equals itself."""
    found = {}
    for name, result_id in json.loads(IDS.read_text()).items():
        result = echo.get_backend().get_result(result_id)
        times = result.enqueued_at, result.started_at, result.finished_at, result.task.run_after
        found[name] = {
            "status": str(result.status),
            "task": [result.task.module_path, result.task.queue_name, result.task.priority],
            "value": ascii(result.args[0]),
            "kwargs": ascii(result.kwargs),
            "returned": ascii(result.return_value) if result.status == "SUCCESSFUL" else None,
            "errors": [[error.exception_class_path, error.traceback] for error in result.errors],
            "workers": result.worker_ids,
            "times": [at and at.timestamp() for at in times],
        }
    print(json.dumps(found))
