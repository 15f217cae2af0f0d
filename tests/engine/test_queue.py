import hashlib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from cases import ACTIONS, FRAME, Spy, keeper, lockstep, model_stats, numbered, play, rule, shot, wide
from tickmind.engine.queue import CAPACITY
from tickmind.lookup.lookups import MAX_DECISIONS

KEEPER, WIDE = keeper(), wide(max_error=0)  # no audits and no student, so the queue alone is seen


def asked(spy):
    return [state["high"] * 4000 + state["low"] for state in spy.states]


@pytest.mark.parametrize("with_tickets", [False, True])
def test_game_that_asks_in_every_frame_gets_answers_about_the_present(with_tickets):
    lags = []
    mind = lockstep(lambda _, state: lags.append(frame - state["low"]) or "left", latency=0.5)
    for frame in range(3600):
        mind.ask(WIDE, numbered(frame), within=2) if with_tickets else mind.decide(WIDE, numbered(frame))
        mind.tick(FRAME)
    assert len(lags) >= 119
    assert max(lags) == 0
    assert mind.stats()["queue"]["waiting"] <= 5.1 * 60
    play(mind, 6)
    assert mind.stats()["queue"] == {"waiting": 0, "dropped": 3600 - len(lags)}


def test_cell_that_stays_wanted_is_not_starved_by_passing_ones():
    mind = lockstep(spy := Spy(), latency=0.5)
    for frame in range(1, 40):
        mind.decide(WIDE, numbered(0))
        mind.decide(WIDE, numbered(frame))
        mind.tick(FRAME)
    assert 0 in asked(spy)


def test_tickets_go_by_deadline_and_before_misses_but_hopeless_ones_go_last():
    mind = lockstep(spy := Spy(), latency=0.5)
    for n, within in (0, 0.1), (1, 0.6), (2, 9), (3, 1.2):
        mind.ask(WIDE, numbered(n), within=within)
    mind.decide(WIDE, numbered(4))
    play(mind, 3)
    assert asked(spy) == [1, 3, 2, 4, 0]


def test_flood_of_tickets_leaves_a_share_for_misses():
    mind = lockstep(spy := Spy(), latency=0.5)
    for frame in range(1, 180):
        mind.decide(WIDE, numbered(0))
        mind.ask(WIDE, numbered(frame), within=9)
        mind.tick(FRAME)
    assert 0 in asked(spy)


def test_full_queue_drops_the_oldest_and_fails_its_ticket():
    mind = lockstep(latency=1)
    tickets = [mind.ask(WIDE, numbered(n), within=99) for n in range(CAPACITY + 2)]
    assert [ticket.status for ticket in tickets[:3]] == ["failed", "failed", "pending"]
    assert mind.stats()["queue"] == {"waiting": CAPACITY, "dropped": 2}


def test_ask_and_wait_takes_more_states_than_queue_and_cache_hold():
    mind = lockstep(lambda _, state: list(ACTIONS)[state["low"] % 3], cache_size=8)
    answers = mind.ask_and_wait(WIDE, map(numbered, range(CAPACITY + 500)))
    assert [answer.action for answer in answers] == [list(ACTIONS)[n % 4000 % 3] for n in range(CAPACITY + 500)]
    assert mind.stats()["time"] == 0


@pytest.mark.parametrize("steps", [1, 7, 240])
def test_lockstep_pace_does_not_depend_on_the_step(steps):
    mind = lockstep(latency=0.5, concurrency=3)
    for n in range(100):
        mind.decide(WIDE, numbered(n))
    for _ in range(steps):
        mind.tick(4 / steps)
    assert model_stats(mind)["answers"] == 24


@pytest.mark.parametrize(
    "reply", [ValueError("boom"), GeneratorExit(), "fly", None, {"left": -1}, {"left": float("nan")}, {"fly": 1}]
)
def test_exception_or_illegal_action_costs_that_one_answer(reply, warnings):
    def model(decision, state):
        if state["ball"] < 0:
            return "left"
        if isinstance(reply, BaseException):
            raise reply
        return reply

    mind = lockstep(spy := Spy(model))
    ticket = mind.ask(KEEPER, shot(2), within=1)
    for _ in range(600):
        mind.decide(KEEPER, shot(2))
        mind.tick(FRAME)
    assert ticket.status == "failed"
    assert len(spy.states) <= 5
    assert [a.source for a in mind.ask_and_wait(KEEPER, [shot(2), shot(-2)])] == ["fallback", "model"]
    assert len(warnings()) == 1


def test_blocking_calls_say_when_there_is_no_model():
    mind = tm.Mind([])
    assert mind.wait()
    with pytest.raises(tm.TickmindError, match="no model"):
        mind.ask_and_wait(KEEPER, [shot()])


def test_lockstep_run_has_one_hash():
    def run():
        rng, digest, mind = random.Random(1), hashlib.sha256(), lockstep(rule, latency=0.3, concurrency=2)
        for _ in range(3000):
            answer = mind.decide(WIDE, numbered(rng.randrange(200)), agent=rng.randrange(5), hold=0.2, vary=True)
            digest.update(repr(answer).encode())
            mind.tick(FRAME)
        return digest.hexdigest()

    assert run() == run()


calls = st.tuples(
    st.sampled_from(["ask", "ask", "decide", "tick", "tick", "cancel", "reset", "forget"]),
    st.integers(0, 5),
    st.none() | st.integers(0, 2),
    st.none() | st.lists(st.sampled_from(list(ACTIONS)), min_size=1),
    st.sampled_from([0.0, 0.2, 0.7, 9.0]),
)


@given(st.lists(calls, max_size=60))
def test_no_order_of_calls_gives_a_stale_or_illegal_answer_or_strands_a_ticket(script):
    mind, tickets, now = lockstep(lambda decision, _: next(iter(decision.actions)), latency=0.3), {}, 0.0
    for call, n, agent, allowed, seconds in script:
        if call == "ask":
            ticket = mind.ask(WIDE, numbered(n), within=seconds, agent=agent, allowed=allowed)
            tickets.setdefault(ticket, (now + seconds, allowed))
        elif call == "decide":
            assert mind.decide(WIDE, numbered(n), allowed=allowed, agent=agent, hold=seconds).action in (
                allowed or ACTIONS
            )
        elif call == "tick":
            mind.tick(seconds)
            now += seconds
        elif call == "cancel" and tickets:
            list(tickets)[n % len(tickets)].cancel()
        elif call in ("reset", "forget"):
            mind.reset() if call == "reset" else mind.forget(WIDE)
    assert mind.wait()
    for ticket, (deadline, allowed) in tickets.items():
        assert ticket.status not in ("pending", "failed")
        if answer := ticket.take():
            assert now <= deadline + 1e-9
            assert answer.action in (allowed or ACTIONS)


def test_urgent_ticket_is_met_behind_any_number_of_patient_ones():
    mind = lockstep(latency=0.1)
    urgent = mind.ask(WIDE, numbered(0), within=2)
    for n in range(1, 500):
        mind.ask(WIDE, numbered(n), within=600)
    play(mind, 1)
    assert urgent.status == "ready"


def test_ticket_of_a_decision_that_was_pushed_out_is_not_asked_for_ever():
    mind = lockstep(spy := Spy())
    ticket = mind.ask(KEEPER, shot(), within=9)
    for n in range(MAX_DECISIONS):
        mind.expect(keeper(name=str(n), features={"on": tm.Flag(yes="on", no="off")}), {"on": 1}, within=-1)
    mind.tick(FRAME)
    assert ticket.status == "failed"
    assert len(spy.states) <= 2
