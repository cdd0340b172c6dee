from datetime import timedelta

import pytest
from django.db import transaction

from queues.audit import pause_records
from queues.controls import windows
from queues.controls.namespaces import create_namespace
from queues.controls.pauses import pause, resume
from queues.controls.windows import add_window, remove_window
from queues.db.queries import now
from queues.dispatch import gates, holds
from queues.errors import Conflict, Forbidden, Invalid, NotFound
from queues.models import Pause, Window
from queues.reports import windows as report
from queues.reports.banners import banners
from queues.reports.holds import holds_in
from queues.reports.queues import overview
from queues.schedules import occurrences, parsing
from queues.schedules.schedule import Schedule
from queues.sweep import steps
from tests.support.audit import actions
from tests.support.deck import (
    add_jobs,
    admin,
    backdate,
    operator,
    principal,
    state,
    succeed,
    take,
    target,
)
from tests.support.races import blocked, uncommitted, uncommitted_claim


def end_early(window, who=operator):
    return resume(who, target(window.queue), key=occurrences.key_of(window.id))


def let_pass(minutes):
    backdate("dw_task_queue_pauses", minutes * 60, "paused_at", "deadline")


def once(minutes, duration="10m"):
    start = (now() + timedelta(minutes=minutes)).isoformat()
    return parsing.parse(time_zone="UTC", start=start, duration=duration)


def test_a_window_opens_and_closes_with_no_process_alive(daily):
    daily(30)
    add_jobs(3)
    assert len(take()) == 1
    let_pass(31)
    assert take() == []
    assert [(hold.kind, hold.reason) for hold in state().holds] == [("window", "backup")]
    let_pass(60)
    assert len(take()) == 1

    assert actions() == ["add_window"]
    steps.run_all()
    steps.run_all()
    assert actions() == ["add_window", "pause", "expire"]


def test_every_night_of_a_year_holds_between_the_local_times_given():
    schedule = parsing.parse(time_zone="America/New_York", cron="0 22 * * *", until="04:00")
    add_window(operator, target(), schedule)
    nights = list(Pause.objects.order_by("paused_at"))[1:]
    assert len(nights) >= 365
    assert {
        (
            f"{n.paused_at.astimezone(schedule.zone):%T}",
            f"{n.deadline.astimezone(schedule.zone):%T}",
        )
        for n in nights
    } == {("22:00:00", "04:00:00")}
    for hours in (5, 7):
        night = next(n for n in nights if n.duration_seconds == hours * 3600)
        tick = timedelta(microseconds=1)
        edges = (night.paused_at - tick, night.paused_at, night.deadline - tick, night.deadline)
        assert [bool(holds.on(target(), at)) for at in edges] == [False, True, True, False]


def test_a_window_added_in_its_hours_holds_at_once_and_is_not_backdated(daily):
    add_jobs()
    before = now()
    daily(-10)
    assert take() == []
    assert state().drained
    assert state().holds[0].since >= before


def test_a_namespace_window_holds_a_queue_that_appears_later(daily):
    daily(-10, queue=None)
    add_jobs(queue="new")
    assert take(queue="new") == []


def test_a_queue_is_not_drained_while_a_claim_from_before_the_opening_may_commit(daily):
    daily(30)
    add_jobs()
    with uncommitted_claim() as answer:
        assert answer == "leased"
        let_pass(31)
        assert state().summary == "Pausing, confirming"
        recording = blocked(pause_records.catch_up_all)
        assert not state().drained
    recording.result(30)
    assert state().summary == "Paused, 1 running"


def test_a_queue_is_drained_once_the_sweep_has_passed_through_its_lock(daily):
    daily(30)
    add_jobs()
    [lease] = take()
    let_pass(31)
    succeed(lease)
    assert not state().drained
    pause_records.catch_up_all()
    assert state().drained


def test_ending_early_frees_this_occurrence_for_good_and_keeps_the_next(daily):
    window = daily(-10)
    add_jobs(2)
    assert end_early(window).outcome == "resumed"
    steps.run_all()
    assert len(take()) == 1
    assert end_early(window).outcome == "not_paused"
    let_pass(24 * 60)
    assert take() == []


def test_a_window_and_a_pause_never_lift_each_other(daily):
    window = daily(-10)
    pause(operator, target())
    assert [hold.kind for hold in resume(operator, target()).holds] == ["window"]
    pause(operator, target())
    assert [hold.kind for hold in end_early(window).holds] == ["pause"]


def test_removing_drops_what_is_to_come_and_lets_the_open_occurrence_run(daily):
    window = daily(-10)
    removed = remove_window(operator, "default", window.id)
    steps.run_all()
    assert removed.open_until == Pause.objects.get().deadline == state().holds[0].deadline
    [listed] = report.windows(operator, "default")
    assert (bool(listed.current), listed.next) == (True, None)
    with pytest.raises(NotFound, match="already"):
        remove_window(operator, "default", window.id)
    end_early(window)
    assert report.windows(operator, "default") == []


def test_gates_hear_of_a_window_and_of_its_removal(daily):
    window = daily(30)
    assert len(gates.instructions("default", ["default"]).holds["default"]) == 7
    assert remove_window(operator, "default", window.id).open_until is None
    assert gates.instructions("default", ["default"]).holds["default"] == []


@pytest.mark.lengthy
def test_the_sweep_stores_an_hourly_window_a_year_ahead_without_gap_or_repeat():
    hourly = parsing.parse(time_zone="Europe/Berlin", cron="7 * * * *", duration="1s")
    add_window(operator, target(), hourly)
    steps.run_all()
    starts = list(Pause.objects.order_by("paused_at").values_list("paused_at", flat=True))[1:]
    assert starts == [starts[0] + timedelta(hours=hour) for hour in range(len(starts))]
    assert starts[-1] > now() + timedelta(days=365)
    assert not occurrences.extend_one()


def test_claims_wait_for_only_a_few_of_a_new_windows_occurrences_to_be_stored():
    hourly = parsing.parse(time_zone="UTC", cron="7 * * * *", duration="1s")
    with transaction.atomic():
        add_window(operator, target(), hourly)
        assert Pause.objects.count() < 20
    assert Pause.objects.count() > 400


def test_the_sweep_does_not_extend_a_window_that_was_removed_while_it_waited():
    hourly = parsing.parse(time_zone="UTC", cron="7 * * * *", duration="1s")
    window = add_window(operator, target(), hourly).window
    with uncommitted(remove_window, operator, "default", window.id):
        extending = blocked(occurrences.extend_one)
    extending.result(30)
    assert not Pause.objects.filter(paused_at__gt=now()).exists()


def test_a_window_that_ran_out_of_stored_occurrences_carries_on_from_now(daily):
    daily(-10)
    Pause.objects.all().delete()
    Window.objects.update(stored_until=now() - timedelta(days=40))
    steps.run_all()
    assert len(state().holds) == 1
    assert not Pause.objects.filter(deadline__lt=now()).exists()


def test_adding_the_same_window_twice_adds_it_once():
    schedule = once(30)
    first, second = (add_window(operator, target(), schedule) for _ in range(2))
    assert (first.created, second.created, second.window) == (True, False, first.window)
    assert Pause.objects.count() == 1


def test_a_window_that_is_over_is_refused_and_leaves_the_list():
    with pytest.raises(Invalid, match="already over"):
        add_window(operator, target(), once(-11))
    add_window(operator, target(), once(5))
    let_pass(16)
    assert report.windows(operator, "default") == []


def test_a_namespace_has_a_limited_number_of_windows(monkeypatch):
    monkeypatch.setattr(windows, "MOST_WINDOWS", 1)
    add_window(operator, target(), once(5))
    with pytest.raises(Conflict, match="at most 1"):
        add_window(operator, target(), once(6))


def test_only_a_window_within_the_hour_is_near(daily):
    soon = daily(30)
    daily(90)
    daily(-10)
    read = holds_in(operator, ["default"])
    shown = banners(operator, read, "default", lambda _: overview(operator, "default"), dict)
    assert [hold.window_id for hold in shown.near] == [soon.id]


def test_windows_need_an_operator_who_reaches_their_namespace(daily):
    create_namespace(admin, "billing")
    window = daily(-10)
    bound = principal("operator", namespaces=["billing"])
    for outsider in (principal("viewer"), bound):
        with pytest.raises(Forbidden):
            add_window(outsider, target(), once(5))
        with pytest.raises(Forbidden):
            remove_window(outsider, "default", window.id)
        with pytest.raises(Forbidden):
            end_early(window, outsider)
    with pytest.raises(NotFound):
        remove_window(bound, "billing", window.id)
    with pytest.raises(Forbidden):
        report.windows(bound, "default")
    assert len(state().holds) == 1


def test_adding_a_window_again_after_it_was_ended_early_pauses_again(daily):
    window = daily(-5)
    add_jobs()
    closes = state().holds[0].deadline
    end_early(window)
    again = add_window(operator, target(), Schedule.of(window), window.reason)
    assert take() == []
    assert [hold.deadline for hold in state().holds] == [closes]
    assert "open again" in again.message
    assert Window.objects.count() == 1
    assert actions()[-2:] == ["add_window", "pause"]
    repeat = add_window(operator, target(), Schedule.of(window), window.reason)
    assert repeat.message.startswith("Nothing changed")
