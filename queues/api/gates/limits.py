"""What a gate's report says of limits."""

from pydantic import Field

from queues.api.fields import Body
from queues.api.gates.totals import Count

MOST_ENFORCED = 20


class GateLimits(Body):
    version: Count | None = Field(None, description="Of the limits that the worker keeps to.")
    share: Count = Field(0, description="The share that it keeps. It gives up the rest.")
    share_wanted: Count = Field(0, description="Tasks running, plus those that it would start.")
    starts_wanted: Count = Field(0, description="How many more start times it could use.")
    last_start_us: Count | None = Field(
        None, description="The latest start time that it has used, or still may."
    )
