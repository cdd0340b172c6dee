from queues.models import Delivery
from tests.support.api import queue_path
from tests.support.deck import add_jobs
from tests.support.visitor import add_worker


def test_a_token_with_a_persons_name_is_shown_as_a_token_wherever_it_acted(api, me, deckctl):
    add_worker(build="v1"), add_jobs()
    token = api(name="alice")
    token.pause(duration_seconds=600)
    api(name="bob").pause(duration_seconds=900)
    token.send_to(queue_path(tail="/build-ids/drain"), build_id="v1")
    token.pause("other")

    page = me.open("queue", queue="default")
    assert "by alice (token)" in page.text("#banners")
    assert "set by bob (token)" in page.text("#banners")
    assert "alice (token)" in page.text("#builds")
    assert "alice (token) has already" in deckctl("pause", "other").stdout
    assert "paused by alice (token)" in deckctl("status").stdout
    assert token.dispatch()["holds"][0]["by"]["label"] == "alice"

    deckctl("resume", "other")
    resumed = Delivery.objects.latest("id").message
    assert resumed["text"] == "deploy (token) resumed other, paused by alice (token)."
    assert (resumed["actor"], resumed["actor_type"]) == ("deploy", "auth:token")
    for typed in ("alice", "alice (token)"):
        assert set(me.open("activity", actor=typed).texts(".events strong")) == {"alice (token)"}
