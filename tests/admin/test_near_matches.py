import pytest

from queues.controls.namespaces import create_namespace
from queues.controls.pauses import pause
from tests.support.deck import admin, target
from tests.support.visitor import Seen


def search(visitor, path, words):
    return Seen(visitor.client, visitor.client.get(f"/admin/{path}/", {"q": words}))


@pytest.mark.parametrize(
    "path", ["queues/queue", "queues/pause", "queues/auditentry", "queues/token", "auth/user"]
)
def test_a_search_that_finds_nothing_offers_the_near_name(visit, make_token, make_user, path):
    me = visit("admin")
    pause(admin, target("payments")), make_token(name="payments"), make_user(name="payments")
    seen = search(me, path, "paymnets")
    assert seen.text(".messagelist") == "Nothing matches paymnets. Did you mean payments?"
    found = seen.follow("payments", ".messagelist")
    assert "payments" in found.text("#result_list") and not found.text(".messagelist")
    assert not search(me, path, "zebra").text(".messagelist")


def test_no_name_is_offered_from_a_namespace_out_of_reach(visit):
    create_namespace(admin, "billing")
    pause(admin, target("payments", "billing"))
    assert not search(visit("admin", ["default"]), "queues/queue", "paymnets").text(".messagelist")
