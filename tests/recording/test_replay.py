import json
import random
import sqlite3
import time
import zlib

import numpy as np
import pytest
from msgspec import msgpack

import tickmind as tm
from cases import FRAME, field, keeper, lockstep, numbered, rule, shot, soft, spot, town, until, wide
from tickmind.engine.queue import CAPACITY

KEEPER, FIELD = keeper(params={"force": tm.Param(0, 1, ["soft", "hard"])}), field()


def say(messages):
    for word in f"You said {messages[-1]['content']} and that is all.".split():
        time.sleep(0.004)
        yield f"{word} "


def jittery(decision, state):
    time.sleep(random.random() / 200)
    if state.get("shooter", 0) > 16:
        raise ValueError("too far")
    return {action: random.random() for action in decision.actions}


def game(mind, frames=120, swerve_at=None):
    """Everything that it sees, frame by frame. What it asks next depends on that."""
    rng, seen, tickets, clock = random.Random(0), [], [], 0.0
    talk = mind.talk("You are Odo.", moderation=False)
    seen.append(mind.ask_and_wait(KEEPER, [shot()]))
    for frame in range(1, frames + 1):
        time.sleep(0.002)
        clock += mind.tick(random.uniform(0.01, 0.02))
        state = shot(
            rng.uniform(-3, 3) + np.sin(clock), rng.uniform(0, 20), "a header" if frame == swerve_at else "a shot"
        )
        if frame % 40 == 1:
            reply = talk.reply_to(f"line {frame}")
        if frame == 100:
            seen.append(mind.wait())
        tickets = [*tickets[-5:], mind.ask(FIELD, spot(rng), within=0.04), mind.ask(KEEPER, state, within=0.1)]
        many = mind.decide_many(
            KEEPER, {"ball": [-2, 0, state["ball"]], "shooter": [1, 1, 1], "kick": ["a header"] * 3}
        )
        seen += [
            mind.decide(KEEPER, state, agent=frame % 3, hold=0.05, vary=True),
            mind.decide(KEEPER, state, allowed=["left", "right"]),
            mind.decide(KEEPER, {}),
            [(ticket.status, ticket.take()) for ticket in tickets],
            (many.actions.tolist(), many.sources.tolist(), many.probabilities.tobytes(), many.params["force"].tolist()),
            (reply.status, reply.take(), reply.source, mind.stats()["models"][0]["answers"], mind.stats()["time"]),
        ]
    return seen


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "run.tick"
    with tm.Mind(tm.FunctionModel(jittery, latency=0.005, concurrency=2, say=say), record=path, seed=7) as mind:
        seen = game(mind)
    assert all(word in repr(seen) for word in ("'stale'", "'failed'", "'ready'", "speaking", "fallback", "cache"))
    return path, seen


def test_live_run_plays_back_with_no_model_to_the_frame(recorded, warnings):
    with tm.Mind("never/loaded", replay=recorded[0]) as mind:
        assert game(mind) == recorded[1]
        assert mind.stats()["replay"] == {"status": "ended", "frame": 120, "cause": None}
        mind.tick(FRAME)
        assert mind.decide(KEEPER, shot()).source == "fallback"
    assert not [line for line in warnings() if "replay" in line]


def test_first_frame_that_diverges_is_named_and_the_game_goes_on(recorded, warnings):
    with tm.Mind(replay=recorded[0]) as mind:
        game(mind, 60, swerve_at=37)
        replay = mind.stats()["replay"]
    assert (replay["status"], replay["frame"], "a header" in replay["cause"]) == ("diverged", 37, True)
    assert sum("diverges in frame 37" in line for line in warnings()) == 1


def test_call_that_is_left_out_diverges_and_raises_if_strict(tmp_path):
    with lockstep(record=tmp_path / "run") as mind:
        mind.tick(FRAME), mind.decide(KEEPER, shot()), mind.tick(FRAME)
    with tm.Mind(replay=tmp_path / "run", strict=True) as mind:
        mind.tick(FRAME)
        with pytest.raises(tm.TickmindError, match="frame 1: the game went on to the next frame"):
            mind.tick(FRAME)


def scene(mind, persona="Odo", actions=("sell", "rob"), cancel=False, drop=False, reset=False, decision=KEEPER):
    reply = mind.talk(persona, moderation=False).reply_to("Hi.", actions={action: action for action in actions})
    ticket = mind.ask(decision, shot(), within=9)
    for wanted, deed in (cancel, reply.cancel), (drop, ticket.cancel), (reset, mind.reset):
        if wanted:
            deed()
    mind.tick(1)


@pytest.mark.parametrize("changed_run", ["record", "replay"])
@pytest.mark.parametrize(
    "change",
    [{"persona": "Mara"}, {"actions": ["wave"]}, {"cancel": 1}, {"drop": 1}, {"reset": 1}, {"decision": keeper()}],
    ids=lambda change: next(iter(change)),
)
def test_whatever_the_game_does_otherwise_is_a_divergence(change, changed_run, tmp_path):
    for run in "record", "replay":
        with tm.Mind(tm.FunctionModel(rule, say=say), lockstep=True, **{run: tmp_path / "run"}) as mind:
            scene(mind, **change if run == changed_run else {})
            replay = mind.stats()["replay"]
    assert (replay["status"], "edited" in replay["cause"]) == ("diverged", "decision" in change)


def test_game_that_steers_by_its_stats_replays(tmp_path):
    def load(**options):
        with tm.Mind(tm.FunctionModel(rule, latency=0.002), store=tmp_path / "store", **options) as mind:
            seen = [mind.stats()["preparing"]]
            mind.prepare(KEEPER)
            until(lambda: seen.append(mind.stats()["store"]["status"]) or not mind.stats()["preparing"], mind)
            return seen, mind.stats()["queue"]

    assert load(record=tmp_path / "run") == load(replay=tmp_path / "run", strict=True)


def test_error_of_a_blocking_call_is_replayed(tmp_path):
    for options in {"record": tmp_path / "run"}, {"replay": tmp_path / "run"}:
        with tm.Mind(tmp_path / "absent", **options) as mind, pytest.raises(tm.TickmindError, match="no such folder"):
            mind.wait()


def test_damage_midway_ends_the_replay_without_raising(recorded, tmp_path):
    (path := tmp_path / "run").write_bytes(recorded[0].read_bytes())
    with sqlite3.connect(path) as sql:
        sql.execute("UPDATE calls SET content = x'00' WHERE rowid = 3")
    with tm.Mind(replay=path) as mind:
        game(mind)
        assert "damaged" in mind.stats()["replay"]["cause"]


def spoil_result(path, place, spoil):
    with sqlite3.connect(path) as sql:
        calls = msgpack.decode(zlib.decompress(sql.execute("SELECT content FROM calls").fetchone()[0]))
        spoil(calls["results"][place])
        sql.execute("UPDATE calls SET content = ?", [zlib.compress(msgpack.encode(calls))])


@pytest.mark.parametrize(
    ("place", "spoil"),
    [
        (0, lambda answer: answer.update(params={})),
        (0, lambda answer: answer.update(params={"force": 7})),
        (0, lambda answer: answer.update(probabilities={"left": float("nan")})),
        (1, lambda table: table.update(actions=b"\1")),
        (-1, lambda answers: answers[0].update(action="fly")),
        (-1, list.clear),
    ],
)
def test_recorded_answer_that_does_not_fit_never_reaches_the_game(tmp_path, place, spoil):
    def play(mind):
        one, columns = mind.decide(KEEPER, shot()), {key: [value] for key, value in shot().items()}
        many = mind.decide_many(KEEPER, columns, allowed=["left", "right"])
        return one.params, many.actions.tolist(), [answer.action for answer in mind.ask_and_wait(KEEPER, [shot()])]

    with lockstep(record=tmp_path / "run") as mind:
        play(mind)
    spoil_result(tmp_path / "run", place, spoil)
    with tm.Mind(replay=tmp_path / "run", strict=True) as mind, pytest.raises(tm.TickmindError, match="does not fit"):
        play(mind)


def test_recorded_stats_that_are_not_plain_data_end_the_replay(tmp_path):
    with lockstep(record=tmp_path / "run") as mind:
        mind.stats()
    spoil_result(tmp_path / "run", 0, lambda stats: stats.update(notice=b"\xff"))
    with tm.Mind(replay=tmp_path / "run") as mind:
        assert "damaged" in json.dumps(mind.stats())


def test_other_files_are_neither_overwritten_nor_replayed(tmp_path):
    with lockstep(store=tmp_path / "store") as mind:
        mind.ask_and_wait(KEEPER, [shot()])
    before = (tmp_path / "store").read_bytes()
    for option in "record", "replay":
        with pytest.raises(tm.TickmindError, match="another kind"):
            tm.Mind([], **{option: tmp_path / "store"})
    with pytest.raises(tm.TickmindError, match="no recording"):
        tm.Mind(replay=tmp_path / "absent")
    assert (tmp_path / "store").read_bytes() == before


def test_recording_that_cannot_be_written_is_named_and_costs_no_answer(tmp_path, warnings):
    (tmp_path / "folder").mkdir()
    with lockstep(soft, record=tmp_path / "folder" / "absent" / ("x" * 250)) as mind:
        assert until(lambda: mind.stats()["recording"]["error"], mind)
        assert mind.ask_and_wait(KEEPER, [shot()])[0].action == "left"
    assert "ends here" in warnings()[0]


def test_crowd_refuses_a_replay(recorded):
    with tm.Mind(replay=recorded[0]) as mind, pytest.raises(tm.TickmindError, match="checkpoint"):
        town(mind)


def test_recording_changes_no_answer(tmp_path):
    def run(**options):
        with lockstep(rule, latency=0.1, **options) as mind:
            rng = random.Random(1)
            return [
                (mind.tick(FRAME), mind.decide(KEEPER, shot(rng.uniform(-3, 3), rng.uniform(0, 20))))
                for _ in range(3000)
            ]

    assert run() == run(record=tmp_path / "run") == run(replay=tmp_path / "run")


@pytest.mark.parametrize("strict", [True, False])
def test_fallback_that_raises_does_so_in_the_replay_too(tmp_path, strict):
    decision = keeper(fallback=lambda state: {"a shot": "left"}[state["kick"]])
    header, columns = shot(kick="a header"), {"ball": [2], "shooter": [1], "kick": ["a header"]}

    def scene(mind):
        calls = (
            lambda: mind.decide(decision, header),
            lambda: mind.decide_many(decision, columns).actions.tolist(),
            lambda: mind.ask_and_wait(decision, [header]),
            lambda: mind.choose(decision, header, {"bad": {}, "good": {"kick": "a shot"}}, prefer="left"),
            lambda: mind.decide(decision, shot()),
        )
        seen = []
        for call in calls:
            try:
                seen.append(call())
            except tm.TickmindError as error:
                seen.append(str(error))
        return seen, mind.stats()["bad_states"]

    with lockstep(lambda *_: None, strict=strict, record=tmp_path / "run.db") as mind:
        recorded = scene(mind)
    with tm.Mind(replay=tmp_path / "run.db", strict=strict) as mind:
        assert scene(mind) == recorded
        assert mind.stats()["replay"]["cause"] is None
    assert sum("the fallback gave no action" in str(each) for each in recorded[0]) == (4 if strict else 0)


def test_ticket_that_an_expectation_pushes_out_of_the_queue_fails_in_the_replay_too(tmp_path):
    decision = wide(max_error=0)

    def scene(mind):
        first, *_ = [mind.ask(decision, numbered(n), within=99) for n in range(CAPACITY)]
        mind.expect(decision, numbered(CAPACITY), within=99)
        return first.status

    with lockstep(latency=1, record=tmp_path / "run.db") as mind:
        assert scene(mind) == "failed"
    with tm.Mind(replay=tmp_path / "run.db", strict=True) as mind:
        assert scene(mind) == "failed"
