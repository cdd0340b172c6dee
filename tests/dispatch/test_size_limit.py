"""Arguments, results and edits may each take 8 MiB of JSON, in UTF-8."""

import json
import math

import pytest

from queues.errors import Invalid
from queues.models import Job
from queues.tasks import enqueue_many
from tests.support import tasks, wait_until
from tests.support.deck import fail, take
from tests.support.repairs import carry_out

LIMIT = 8 * 1024 * 1024
AROUND = len('{"args":[""],"kwargs":{}}')


@pytest.mark.parametrize(
    ("character", "size"), [("é", 2), ("😀", 4), ("\0", 6), ("\ud800", 6)], ids=ascii
)
def test_arguments_may_fill_the_limit_and_no_more(character, size):
    count, rest = divmod(LIMIT - AROUND, size)
    text = character * count + "x" * rest

    assert tasks.echo.get_result(tasks.echo.enqueue(text).id).args == [text]
    with pytest.raises(Invalid, match="8 MiB"):
        tasks.echo.enqueue(text + "x")
    with pytest.raises(Invalid, match="8 MiB"):
        enqueue_many([(tasks.echo, [text + "x"], {})])


def test_a_result_is_counted_likewise_and_odd_values_come_back_unchanged(worker):
    odd = [2**200, "\0", "\ud800", "\\ud800", "é" * (3 * 1024 * 1024 // 2)]
    result = tasks.echo.enqueue([math.nan, *odd])
    worker()

    wait_until(lambda: result.refresh() or result.is_finished)
    nan, *others = result.return_value[0][0]
    assert math.isnan(nan)
    assert others == odd


def test_an_edit_is_counted_likewise():
    fits, _ = (tasks.echo.enqueue("é" * count) for count in (2_000_000, (LIMIT - AROUND) // 2))
    fail(*take(2))

    repair = carry_out("edit", arguments='{"region": "eu"}')

    assert (repair.done, repair.skipped) == (1, 1)
    assert json.loads(Job.objects.get().payload) == {"args": fits.args, "kwargs": {"region": "eu"}}
