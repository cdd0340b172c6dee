"""The overview with many queues: choosing, ordering, and acting on several at once."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from queues.controls import limits, pauses
from queues.controls.several import pause_queues
from queues.dispatch import holds
from queues.models import AuditEntry
from queues.web.queues import listing
from tests.support.deck import add_jobs, colleague, take, target
from tests.support.visitor import REFRESH, Seen, add_worker, report_gate


@pytest.fixture
def short_pages(monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 3)


def listed(seen):
    return "".join(seen.texts("#listed tbody th a"))


def refreshed(me, seen, **query):
    marks = seen.html.select_one("#queues")["data-rows"]
    return me.open(headers=REFRESH | {listing.ROWS_HEADER: marks}, **query)


def outdated(seen):
    return bool(seen.html.select("#update-list:not(.idle)"))


def choose(me, button, seen=None, **ticks):
    seen = seen or me.open()
    [action] = [b["formaction"] for b in seen.html.select("button") if b.get_text() == button]
    token = seen.html.select_one("#several input")["value"]
    return Seen(me.client, me.client.post(action, {"csrfmiddlewaretoken": token, **ticks}))


def held():
    return sorted(hold.queue for hold in holds.read(["default"])[1])


def test_only_those_that_need_attention(me):
    add_worker(queues=list("abc"))
    add_jobs(queue="d"), pauses.pause(colleague, target("b"))
    assert listed(me.open(only="attention")) == "bd"
    assert listed(me.open(only="attention", q="D")) == "d"
    assert listed(me.open(only="nonsense", sort="nonsense", page="²")) == "abcd"


def test_a_heading_sorts_and_then_reverses_and_the_unknown_come_last(me):
    add_worker(queues=list("acd"))
    report_gate("consumer", "b", backlog=None)
    add_jobs(2, "c"), add_jobs(1, "a"), add_jobs(1, "e")
    most = me.open().follow("Waiting")
    assert (listed(most), most.text("[aria-sort=descending]")) == ("caedb", "Waiting")
    assert listed(most.follow("Waiting")) == "daecb"
    assert listed(me.open().follow("Queue")) == "edcba"
    assert listed(most.follow("State")) == "eabcd"
    take(1, "c")
    assert [listed(me.open(sort=by))[0] for by in ("running", "oldest", "-workers")] == list("cce")


def test_pages_keep_the_filter_and_the_verdict_speaks_of_all(me, short_pages):
    add_worker(queues=list("abcdefg")), add_jobs(queue="z")
    first = me.open(sort="-name")
    assert (listed(first), listed(first.follow("Next"))) == ("zgf", "edc")
    assert listed(me.open(page="9" * 5000)) == "gz"
    assert me.open().text("h1") == "z has work and no worker"


def test_the_folded_rows_are_bounded_too(me, monkeypatch):
    monkeypatch.setattr("queues.web.queues.overview.PAGE_SIZE", 1)
    for name in "abc":
        limits.set_limits(colleague, target(name), {"active": False})
    seen = me.open()
    assert seen.texts("#inactive tbody th") == ["a"] and "And 2 more" in seen.text("#inactive")


def test_a_refresh_keeps_the_rows_in_their_places_with_fresh_figures(me, short_pages):
    add_worker(queues=list("abcd")), add_jobs(1, "b")
    seen = me.open(sort="waiting")
    assert not outdated(refreshed(me, seen, sort="waiting"))
    add_jobs(5, "c"), add_jobs(9, "d")
    kept = refreshed(me, seen, sort="waiting")
    assert (listed(kept), kept.texts("[data-label=Waiting]")) == ("bac", ["1", "0", "5"])
    assert outdated(kept) and listed(kept.follow("Update the list")) == "dcb"


def test_a_row_that_has_recovered_stays_and_a_newcomer_goes_last(me):
    add_worker(queues=list("abc"))
    pause_queues(colleague, "default", "bc")
    seen = me.open(only="attention")
    pauses.resume(colleague, target("b")), pauses.pause(colleague, target("a"))
    kept = refreshed(me, seen, only="attention")
    assert listed(kept) == "bca" and outdated(kept)
    assert [box["value"] for box in kept.html.select("[data-unmatched]")] == ["b"]


def test_ticked_queues_are_paused_and_resumed_in_one_step_whatever_their_names(me):
    odd = ' <u>a+b\n%20 "é'
    add_jobs(2, odd), add_jobs(3, "b"), add_jobs(1, "c"), take(1, "b")
    ticked = [box["value"] for box in me.open().html.select("[name=ticked]")][:2]
    step = choose(me, "Pause ticked", ticked=ticked)
    assert "1 running job will finish" in step.text() and "4 waiting" in step.text()
    assert len(step.texts("#chosen li")) == 2 and not step.html.select("u") and not held()
    assert step.press("Pause 2 queues", duration="soon").status == 400
    assert "for 5m" in step.press("Pause 2 queues", duration="5m", reason="why").text(".notice")
    assert held() == [odd, "b"]

    step = choose(me, "Resume ticked", ticked=" ".join([*ticked, "c"]))
    assert "2 queues: pause set by operator" in step.text() and "1 other queue with" in step.text()
    assert step.text("h1") == "Resume 2 of 3 queues" and "c" not in step.texts("#chosen li")
    step.press("Resume 2 queues"), step.press("Resume 2 queues")
    assert not held() and AuditEntry.objects.filter(action="resume").count() == 2


def test_ticked_queues_can_resume_on_trial(me):
    pauses.pause(colleague, target("a")), pauses.pause(colleague, target("b"))
    step = choose(me, "Resume ticked", ticked=["a", "b"])
    assert "2 queues are each on trial" in step.press("Resume 2 queues", trial="on").text()


def test_all_that_match_means_every_page_and_exactly_those_that_the_step_listed(me, short_pages):
    mail = [f"mail-{n}" for n in range(5)]
    add_worker(queues=[*mail, "other"])
    step = choose(me, "Pause ticked", me.open(q="MAIL"), matching="on")
    assert step.texts("#chosen li") == mail
    add_jobs(queue="mail-new")
    step.press("Pause 5 queues")
    assert held() == mail


def test_a_confirmation_is_good_for_no_other_set(me):
    add_worker(queues=list("abc"))
    step, other = (choose(me, "Pause ticked", ticked=list(names)) for names in ("ab", "ac"))
    swapped = other.form("Pause 2 queues")[1]["chosen"]
    assert step.press("Pause 2 queues", chosen=swapped).status == 409
    assert step.press("Pause 2 queues", chosen="junk").status == 400
    assert choose(me, "Pause ticked").status == 400 and not held()


@pytest.mark.parametrize(("button", "verb"), [("Pause", "Pause 2"), ("Resume", "Resume 1")])
def test_a_colleagues_change_to_one_of_them_stops_the_whole_step(me, button, verb):
    add_worker(queues=list("ab")), pauses.pause(colleague, target("a"), seconds=600)
    step = choose(me, f"{button} ticked", ticked=["a", "b"])
    pauses.pause(colleague, target("b"), reason="mine")
    entries = AuditEntry.objects.count()
    again = step.press(next(text for text in step.texts("button") if text.startswith(verb)))
    assert (again.status, AuditEntry.objects.count()) == (409, entries)
    assert "mine" in again.text("main form[data-dialog]")


def test_a_scripts_pauses_are_lifted_only_once_none_has_the_default_key(me):
    pause_queues(colleague, "default", "ab", key="deploy"), pauses.pause(colleague, target("a"))
    step = choose(me, "Resume ticked", matching="on")
    assert "1 queue will stay held" in step.text()
    step.press("Lift 1 pause")
    step = choose(me, "Resume ticked", matching="on")
    assert "with key deploy" in step.text(".standalone") and held() == ["a", "b"]
    step.press("Resume 2 queues")
    assert not held() and "None of these" in choose(me, "Resume ticked", matching="on").text()


def test_a_viewer_can_sort_but_not_tick(visit):
    add_worker()
    seen = visit("viewer").open(sort="waiting")
    assert seen.text("#list-head").startswith("1 queue") and not seen.html.select("#queues input")


@pytest.mark.slow
def test_three_times_the_paused_queues_make_the_page_no_larger_and_take_no_more_queries(me):
    def cost(count):
        pause_queues(colleague, "default", [f"q{number:04}" for number in range(count)])
        with CaptureQueriesContext(connection) as queries:
            page = me.client.get("/")
        return len(page.content), len(queries)

    (size, queries), (larger, more_queries) = cost(110), cost(330)
    assert larger < 1.05 * size and more_queries == queries
