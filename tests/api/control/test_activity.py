from queues.controls import namespaces, pauses
from tests.support import deck
from tests.support.repairs import carry_out, failed


def actions(answer):
    return [event["action"] for event in answer["events"]]


def test_a_viewer_gets_only_the_changes_to_a_queues_controls(api):
    failed()
    carry_out("retry")
    pauses.pause(deck.colleague, deck.target())
    assert actions(api("viewer").read("/api/activity/recent?queue=default")) == ["pause"]
    assert actions(api().read("/api/activity/recent?queue=default")) == ["pause", "retry"]


def test_a_bound_token_reads_neither_other_namespaces_nor_changes_to_access(api):
    namespaces.create_namespace(deck.admin, "eu")
    pauses.pause(deck.colleague, deck.target(namespace="eu"))
    assert actions(api("operator", ["default"]).read("/api/activity")) == []
    assert actions(api().read("/api/activity")) == ["create_token"] * 2
