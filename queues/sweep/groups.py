"""Brings back jobs whose turn in their group has come, and that no finish brought back.

Two of a group's jobs that finish at once each count the other as running. And where the server's
default isolation level is stricter, a finish cannot see what was set aside while it waited.
"""

from itertools import groupby
from operator import itemgetter

from queues.db.queries import rows

BATCH = 1000


class Checked:
    """The last namespace and group that this process checked. It goes on from there."""

    up_to: tuple[str, ...] = ("", "")


def advance() -> bool:
    found = rows("SELECT * FROM deck_groups_aside(%s, %s, %s)", [*Checked.up_to, BATCH])
    for namespace, groups in groupby(found, itemgetter(0)):
        rows("SELECT deck_advance_groups(%s, %s)", [namespace, [group for _, group in groups]])
    Checked.up_to = found[-1] if len(found) == BATCH else ("", "")
    return False  # The rest can wait for the next run, so that many groups cost no more than few.
