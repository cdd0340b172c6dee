"""Every entrance tells of a hold in the same words."""

from queues.db.queries import now
from queues.models import Queue
from tests.support.deck import add_jobs


def test_a_queue_that_was_made_inactive_in_sql_can_be_seen_paused_and_resumed(visit, api, deckctl):
    add_jobs()
    Queue.objects.create(namespace="default", name="default", active=False, deactivated_at=now())
    me = visit("operator")
    assert api().pause()["holds"][0]["by"]["label"] == "someone unknown"
    assert "by someone unknown" in deckctl("status").stdout
    assert "by someone unknown" in me.open().text("#queue-default")
    assert "Still held" in me.open("resume", queue="default").press("Lift this pause").text()
