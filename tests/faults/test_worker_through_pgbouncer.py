import pytest

from queues.models import FinishedJob
from queues.tasks import enqueue_many
from tests.support import tasks, wait_until
from tests.support.deck import state
from tests.support.results import other_queue_is_served

pytestmark = pytest.mark.lengthy

CONTROL = """
from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from tests.support.deck import operator, target
"""


def test_every_control_takes_effect_with_no_session_state_and_no_notifications(
    pgbouncer_url, spawn, worker, tmp_path
):
    env = {"DATABASE_URL": pgbouncer_url}
    log, release = str(tmp_path / "log"), tmp_path / "release"

    def control(line):
        spawn("python", "manage.py", "shell", "-c", CONTROL + line, env=env).finish()

    worker("--queue", "default", "other", env=env)
    control("pause(operator, target())")
    enqueue_many([(tasks.block, [log, str(release)], {})] * 40)
    assert other_queue_is_served()
    assert tasks.lines(log) == []

    control("resume(operator, target(), limits={'max_workers': 2})")
    wait_until(lambda: len(tasks.lines(log)) >= 2)
    assert other_queue_is_served()
    assert len(tasks.lines(log)) == 2

    release.touch()
    wait_until(lambda: state().counts["succeeded"] == 40)
    assert set(FinishedJob.objects.values_list("attempt", flat=True)) == {1}
