"""What a deploy adds. Workers of the old release do not import it."""

from typing import Any

from chaos.handler import Order, recorded
from queues.tasks import task


@task(takes_context=True)
def added(context: Any, order: Order) -> str:
    with recorded(order, context.attempt) as result:
        pass
    return result
