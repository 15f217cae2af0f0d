import random
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from cases import ACTIONS, FRAME, Spy, field, keeper, model_stats, numbered, play, shot, spot, until, wide, workers
from tickmind.convert.built import ensure_built

KEEPER, WIDE = keeper(), wide(max_error=0)


def says(name, reply, **options):
    """A scripted model that always gives that reply. `model.fn.states` is what it was asked."""
    return tm.FunctionModel(Spy(reply if callable(reply) else lambda *_: reply), name=name, **options)


def broken(*_):
    raise OSError("no route to host")


def given_by(mind, decision=KEEPER, state=None):
    return mind.ask_and_wait(decision, [state or shot()])[0].model


def test_first_model_answers_and_the_second_is_left_alone():
    first, second = says("first", "left", latency=0.5), says("second", "right")
    mind = tm.Mind([first, second], lockstep=True)
    tickets = [mind.ask(WIDE, numbered(n), within=9) for n in range(5)]
    mind.decide(WIDE, numbered(9))
    play(mind, 4)
    assert {ticket.take().model for ticket in tickets} == {"first"}
    assert second.fn.states == []


def test_tickets_that_the_first_model_would_miss_go_to_one_that_can_meet_them():
    mind = tm.Mind([says("slow", "left", latency=1), says("fast", "right", latency=0.2, concurrency=4)], lockstep=True)
    tickets = [mind.ask(WIDE, numbered(n), within=within) for n, within in enumerate([0.5, 1.5, 1.6, 9])]
    answers = {}
    for _ in range(180):
        mind.tick(FRAME)
        answers |= {n: answer.model for n, ticket in enumerate(tickets) if (answer := ticket.take())}
    assert answers == {0: "fast", 1: "slow", 2: "fast", 3: "slow"}


def test_tickets_go_round_a_model_that_hangs():
    over = threading.Event()
    with tm.Mind([says("hung", lambda *_: over.wait(60)), says("well", "left")]) as mind:
        mind.decide(WIDE, numbered(0))
        mind.tick(0)
        assert until(mind.ask(WIDE, numbered(1), within=1e6).take, mind).model == "well"
        over.set()


def test_question_that_one_model_fails_on_goes_to_the_next():
    mind = tm.Mind([says("first", broken), says("second", "right")], lockstep=True)
    assert given_by(mind) == "second"
    assert (model_stats(mind)["passed_on"], mind.stats()["tickets"]["failed"]) == (1, 0)


def test_substitutes_answer_serves_until_the_first_model_has_given_its_own():
    mind = tm.Mind([says("slow", "left", latency=1), says("fast", "right", latency=0.1)], lockstep=True)
    mind.ask(KEEPER, shot(), within=0.3)
    play(mind, 0.5)
    assert mind.decide(KEEPER, shot()).model == "fast"
    play(mind, 1)
    assert mind.decide(KEEPER, shot()).model == "slow"


def test_hard_decision_goes_to_the_strong_model_and_does_not_hold_up_the_others():
    mind = tm.Mind(says("small", "left"), strong=says("strong", "right", latency=9), lockstep=True)
    usual = mind.ask(KEEPER, shot(), within=1)
    decision = wide(hard=True)
    hard = [mind.ask(decision, numbered(n), within=1e6) for n in range(300)]
    mind.tick(FRAME)
    assert usual.take().model == "small"
    play(mind, 10)
    assert [answer.model for ticket in hard if (answer := ticket.take())] == ["strong"]


def test_offline_everything_stays_on_the_device(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)
    cloud = tm.AnthropicModel("with no key")
    with tm.Mind([cloud, says("device", {"left": 0.4, "right": 0.3, "stay": 0.3})], strong=cloud) as mind:
        assert [given_by(mind, keeper(**mark)) for mark in ({}, {"hard": True}, {"min_confidence": 0.9})] == [
            "device"
        ] * 3
        mind.prepare(KEEPER)
        assert mind.wait()
        assert mind.stats()["by_decision"]["keeper"]["cache"]["size"] == 18 + 2


def test_decision_marked_for_the_device_never_leaves_it(warnings):
    cloud = says("cloud", "right", on_device=False)
    private = keeper(on_device=True, hard=True, min_confidence=0.9)
    mind = tm.Mind([cloud, says("device", {"left": 0.6, "stay": 0.4}, latency=5)], strong=cloud, lockstep=True)
    mind.ask(private, shot(2), within=0.1)
    assert given_by(mind, private) == "device"
    assert given_by(tm.Mind([says("device", broken), cloud], lockstep=True), private) is None
    alone = tm.Mind(cloud, lockstep=True)
    assert alone.ask(private, shot(), within=9).status == "failed"
    with pytest.raises(tm.TickmindError, match="no model to ask"):
        given_by(alone, private)
    assert cloud.fn.states == []
    assert "must stay on the device" in warnings()[-1]


def test_prompt_too_long_for_the_device_goes_to_the_strong_model(tiny):
    talk = keeper(features={"said": tm.Text()})
    wordy = keeper(prompt="Dive now. " * 400)
    with tm.Mind(tiny, strong=says("strong", "right")) as mind:
        answers = mind.ask_and_wait(talk, [{"said": "hello"}, {"said": "7 " * 480}])
        assert [answer.model for answer in answers] == [str(tiny), "strong"]
        assert [given_by(mind, wordy, shot(ball)) for ball in (-2, 0, 2)] == ["strong"] * 3
        assert model_stats(mind)["passed_on"] == 2


def doubtful(decision, state):
    return {"left": 0.9, "stay": 0.1} if state["ball"] < 0 else {"left": 0.55, "stay": 0.45}


def test_unsure_answer_is_put_to_the_strong_model_once_and_kept(tmp_path):
    decision, strong = keeper(min_confidence=0.7), says("strong", "right", latency=1)
    for _ in range(2):
        with tm.Mind(says("small", doubtful), strong=strong, lockstep=True, store=tmp_path / "a.db") as mind:
            assert [a.model for a in mind.ask_and_wait(decision, [shot(-2), shot(2)])] == ["small", "strong"]
            assert mind.decide(decision, shot(2)).action == "right"
            assert mind.wait()
    assert len(strong.fn.states) == 1


def test_ticket_takes_the_unsure_answer_rather_than_run_out():
    decision = keeper(min_confidence=0.7)
    for strong in says("slow", "right", latency=5), says("broken", broken):
        mind = tm.Mind(says("small", doubtful), strong=strong, lockstep=True)
        ticket = mind.ask(decision, shot(2), within=1)
        play(mind, 0.95)
        assert ticket.take().model == "small"


def test_student_learns_from_the_first_model_alone():
    rng, decision = random.Random(0), field()
    mind = tm.Mind([says("slow", "left", latency=0.5), says("fast", "right", concurrency=8)], lockstep=True)
    for _ in range(100):
        mind.ask(decision, spot(rng), within=0.1)
        mind.tick(0.05)
    slow, fast = (model_stats(mind, place)["answers"] for place in (0, 1))
    assert fast == 100
    assert mind.stats()["by_decision"]["field"]["learning"]["training_set"] == slow > 0


def test_swap_and_back_finds_what_the_student_had_learned():
    mind, decision = tm.Mind(first := says("first", "left"), lockstep=True), field()
    mind.ask_and_wait(decision, [spot(random.Random(n)) for n in range(20)])
    sizes = []
    for model in first, says("second", "right"), first:
        mind.swap(model)
        play(mind, 0.1)
        sizes.append(mind.stats()["by_decision"]["field"]["learning"]["training_set"])
    assert sizes == [20, 0, 20]


def test_swap_keeps_the_old_answers_only_until_the_new_model_has_given_its_own():
    mind = tm.Mind(says("small", "left"), lockstep=True)
    mind.ask_and_wait(KEEPER, [shot(-2), shot(0), shot(2)])
    mind.swap(says("large", "right", latency=0.5))
    mind.tick(FRAME)
    assert mind.decide(KEEPER, shot(-2)).model == "small"
    mind.decide_many(KEEPER, {"ball": [0], "shooter": [10], "kick": ["a shot"]})
    play(mind, 1.1)
    assert [mind.decide(KEEPER, shot(ball)).model for ball in (-2, 0)] == ["large"] * 2
    assert given_by(mind, state=shot(2)) == "large"
    assert [(model["name"], model["role"]) for model in mind.stats()["models"]] == [
        ("large", "model"),
        ("small", "retired"),
    ]


def test_swap_finds_the_new_models_answers_in_the_store(tmp_path):
    small, large = says("small", "left"), says("large", "right")
    for _ in range(2):
        with tm.Mind(small, store=tmp_path / "a.db") as mind:
            assert given_by(mind) == "small"
            mind.swap(large)
            assert mind.wait()
            assert mind.decide(KEEPER, shot()).model == ("large" if large.fn.states else "small")
            assert given_by(mind) == "large"
    assert len(small.fn.states) == len(large.fn.states) == 2  # each once, and once more as a recheck


def test_old_model_serves_while_the_new_one_loads_and_if_it_never_does(tiny):
    with tm.Mind(says("small", "left")) as mind:
        mind.swap("./no such folder")
        with pytest.raises(tm.TickmindError, match="no such folder"):
            mind.wait()
        assert given_by(mind) == "small"
        mind.swap(tiny)
        models = []
        while str(tiny) not in models:
            models.append(until(mind.ask(WIDE, numbered(len(models)), within=1e6).take, mind).model)
        assert models[0] == "small"
        assert mind.stats()["tickets"]["taken"] == len(models) + 1


def test_loaded_models_are_kept_as_far_as_the_memory_goes(tiny):
    models = [tm.LocalModel(tiny, threads=threads) for threads in (1, 2, 3)]
    folder, _ = ensure_built(str(tiny), "int8", lambda *_: None, pytest.fail)
    size = sum(path.stat().st_size for path in folder.iterdir())
    with tm.Mind(models[0], model_memory=2.5 * size) as mind:
        for n, model in enumerate([*models, models[1]]):
            mind.swap(model)
            mind.wait()
            given_by(mind, WIDE, numbered(n))
        mind.wait()
        assert [model["status"] for model in mind.stats()["models"]] == ["ready", "unloaded", "ready"]
        until(lambda: len(workers()) == 2)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["ask", "ask", "decide", "tick", "tick", "swap", "cancel", "forget", "reset", "prepare"]),
            st.integers(0, 5),
            st.sampled_from([{}, {"hard": True}, {"on_device": True}, {"min_confidence": 0.7}]),
            st.none() | st.lists(st.sampled_from(list(ACTIONS)), min_size=1),
            st.sampled_from([0.0, 0.2, 0.7, 9.0]),
        ),
        max_size=50,
    )
)
def test_no_order_of_calls_leaks_a_private_decision_or_strands_a_ticket(script):
    def cloud(decision, state):
        leaks.append(decision.on_device)
        return next(iter(decision.actions))

    pool = [
        says("flaky", lambda d, s: broken() if s["ball"] > 1 else dict.fromkeys(d.actions, 1), latency=0.3),
        says("cloud", cloud, latency=0.1, on_device=False),
        says("device", lambda d, _: list(d.actions)[-1], latency=0.6),
    ]
    leaks, tickets, mind = [], [], tm.Mind(pool[:2], strong=pool[1], lockstep=True)
    for call, n, marks, allowed, seconds in script:
        decision, state = keeper(**marks), shot(n - 2)
        if call == "ask":
            tickets.append((mind.ask(decision, state, within=seconds, allowed=allowed), allowed))
        elif call == "decide":
            assert mind.decide(decision, state, allowed=allowed).action in (allowed or ACTIONS)
        elif call == "cancel" and tickets:
            tickets[n % len(tickets)][0].cancel()
        elif call != "cancel":
            arguments = {"tick": [seconds], "swap": [pool[n % 3 : n + 1]], "reset": []}.get(call, [decision])
            getattr(mind, call)(*arguments)
    assert mind.wait(timeout=5)
    assert not any(leaks)
    for ticket, allowed in tickets:
        assert ticket.status != "pending"
        assert not (answer := ticket.take()) or answer.action in (allowed or ACTIONS)
