"""The part of a gate's report that says how its jobs ended."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from queues import names
from queues.api.fields import WHOLE, Body, QueueName
from queues.dispatch.gate_totals import Outcome, Total

MOST_TOTALS = 500
LONGEST_MESSAGE = 1000
LONGEST_TRACEBACK = 8000
LONGEST_AGO_SECONDS = 365 * 24 * 3600

Count = Annotated[int, Field(ge=0, le=2**53), WHOLE]


def cut_to(longest: int) -> BeforeValidator:
    """An error's text must never be the reason why a report is refused."""

    def cut(value: Any) -> Any:
        return names.storable(value[:longest]) if isinstance(value, str) else value

    return BeforeValidator(cut)


class GateTotal(Body):
    queue: QueueName
    outcome: Outcome
    count: Count = Field(description="Since this `worker_id` started.")
    task: Annotated[str | None, cut_to(names.LONGEST_NAME)] = None
    error_type: Annotated[str | None, cut_to(names.LONGEST_NAME)] = None
    acknowledged: Count = Field(0, description="The last `count` that Deck is known to have taken.")
    seconds_ago: float = Field(0, ge=0, allow_inf_nan=False, description="Of the latest.")
    message: Annotated[str | None, cut_to(LONGEST_MESSAGE)] = None
    traceback: Annotated[str | None, cut_to(LONGEST_TRACEBACK)] = None

    def total(self) -> Total:
        fields = self.model_dump(exclude_none=True)
        fields["seconds_ago"] = min(self.seconds_ago, LONGEST_AGO_SECONDS)
        return Total(**fields)
