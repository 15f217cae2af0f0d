import math

import pytest

import tickmind as tm
from cases import FRAME, Spy, keeper, lockstep, model_stats, play, shot

KEEPER = keeper()


def test_ticket_gives_the_answer_once():
    mind = lockstep(latency=0.5)
    ticket = mind.ask(KEEPER, shot(), within=1)
    play(mind, 0.4)
    assert (ticket.status, ticket.take()) == ("pending", None)
    play(mind, 0.1)
    assert ticket.status == "ready"
    assert ticket.take(shot(-3)) == tm.Answer("left", "model", model="rule")
    assert (ticket.status, ticket.take()) == ("taken", None)
    assert mind.ask(KEEPER, shot(), within=0).take().source == "cache"


def test_late_answer_fills_the_cache_but_not_the_ticket():
    mind = lockstep(latency=0.5)
    ticket = mind.ask(KEEPER, shot(), within=0.2)
    play(mind, 1)
    assert (ticket.take(), ticket.status) == (None, "stale")
    assert mind.decide(KEEPER, shot()).source == "cache"


def test_ready_ticket_is_checked_when_taken():
    mind, awake = lockstep(), [True]
    old, moved = mind.ask(KEEPER, shot(), within=1, agent=1), mind.ask(KEEPER, shot(), within=9, agent=2)
    dozing = mind.ask(KEEPER, shot(), within=9, agent=3, valid=lambda: awake[0])
    mind.tick(FRAME)
    assert {old.status, moved.status, dozing.status} == {"ready"}
    mind.tick(1)
    awake[0] = False
    assert [old.take(), moved.take(shot(2)), dozing.take()] == [None] * 3
    assert {old.status, moved.status, dozing.status, mind.ask(KEEPER, shot(), within=math.nan).status} == {"stale"}


def test_next_question_supersedes_and_the_same_one_returns_the_open_ticket():
    mind = lockstep(latency=0.5)
    first, other = mind.ask(KEEPER, shot(-2), within=5, agent=0), mind.ask(KEEPER, shot(-2), within=5, agent=1)
    assert mind.ask(KEEPER, shot(-3), within=5, agent=0) is first
    second = mind.ask(KEEPER, shot(2), within=5, agent=0)
    play(mind, 1)
    assert (first.status, other.take().action, second.take().action) == ("stale", "left", "right")


def test_cancelled_question_is_not_asked_unless_somebody_else_wants_it():
    mind = lockstep(spy := Spy())
    mind.decide(KEEPER, shot(2))
    for ticket in [mind.ask(KEEPER, shot(ball), within=1) for ball in (-2, 2)]:
        ticket.cancel()
        assert ticket.status == "cancelled"
    mind.wait()
    assert spy.states == [shot(2)]


def test_ticket_respects_allowed_even_when_the_first_answer_is_excluded():
    mind = lockstep(lambda decision, _: next(iter(decision.actions)))
    ticket = mind.ask(KEEPER, shot(), within=1, allowed=["stay", "right"])
    mind.tick(FRAME)
    assert ticket.take().action == "stay"


def test_reset_drops_tickets_and_keeps_answers():
    mind = lockstep(latency=0.5)
    mind.ask_and_wait(KEEPER, [shot(2)])
    tickets = [mind.ask(KEEPER, shot(ball), within=9) for ball in (-2, 2)]
    mind.reset()
    play(mind, 1)
    assert [ticket.status for ticket in tickets] == ["cancelled"] * 2
    assert (mind.decide(KEEPER, shot(2)).source, model_stats(mind)["answers"]) == ("cache", 1)


def test_abandoned_tickets_do_not_pile_up():
    mind = lockstep()
    for agent in range(500):
        mind.ask(KEEPER, shot(), within=0.1, agent=agent)
    play(mind, 1)
    assert mind.stats()["tickets"] == {"open": 0, "taken": 0, "stale": 500, "cancelled": 0, "failed": 0}


def test_with_no_model_a_ticket_fails_at_once():
    closed = lockstep()
    closed.close()
    assert {mind.ask(KEEPER, shot(), within=1).status for mind in (tm.Mind([]), closed)} == {"failed"}


def test_asking_again_brings_its_own_check_and_a_bad_state_supersedes_too():
    mind = lockstep()
    checked, earlier = (mind.ask(KEEPER, shot(), within=9, agent=agent) for agent in (1, 2))
    mind.ask(KEEPER, shot(), within=9, agent=1, valid=lambda: False)
    mind.ask(KEEPER, {}, within=9, agent=2)
    assert (checked.status, earlier.status) == ("stale", "stale")


@pytest.mark.parametrize("within", [5, math.inf])
def test_failing_cell_backs_off_however_long_its_tickets_would_wait(within):
    mind = lockstep(spy := Spy(lambda *_: 1 / 0))
    for _ in range(600):
        mind.ask(KEEPER, shot(), within=within)
        mind.tick(FRAME)
    assert len(spy.states) == 4
