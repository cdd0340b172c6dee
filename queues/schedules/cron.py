"""When a recurring task is due. Clock changes move it exactly as they move a window's opening."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from queues.models import Declaration
from queues.schedules.schedule import Schedule, cron_in_words


@dataclass(frozen=True)
class Cron:
    expression: str
    time_zone: str

    @classmethod
    def of(cls, declaration: Declaration) -> Self:
        return cls(declaration.cron, declaration.time_zone)

    def __str__(self) -> str:
        return f"{cron_in_words(self.expression)} ({self.time_zone})"

    def next_after(self, moment: datetime) -> datetime:
        return next(Schedule(self.time_zone, self.expression).opening_after(moment)).opens
