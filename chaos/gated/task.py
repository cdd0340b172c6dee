"""What a Celery or RQ job does. RQ imports this for each job, so it imports little."""

import time

from chaos import handler, plan


def work(number: int) -> None:
    handler.write("gated", number, 1, "started", time.time())
    time.sleep(plan.GATED_SECONDS)
    handler.write("gated", number, 1, "succeeded", time.time())
