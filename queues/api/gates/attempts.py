"""The part of a gate's report that the breaker judges."""

from typing import Annotated

from pydantic import Field

from queues import names
from queues.api.fields import Body, QueueName, text
from queues.api.gates.totals import LONGEST_AGO_SECONDS, cut_to
from queues.dispatch.gate_attempts import Ended

MOST_ATTEMPTS = 2000


class GateAttempt(Body):
    queue: QueueName
    job: Annotated[str, text(64, required=True)] = Field(
        description="The same in each attempt of one job."
    )
    began_seconds_ago: float = Field(ge=0, allow_inf_nan=False)
    error_type: Annotated[str | None, cut_to(names.LONGEST_NAME)] = Field(
        None, description="Null for a success."
    )

    def ended(self) -> Ended:
        ago = min(self.began_seconds_ago, LONGEST_AGO_SECONDS)
        return Ended(self.queue, self.job, ago, self.error_type)
