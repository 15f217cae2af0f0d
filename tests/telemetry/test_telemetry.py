"""Telemetry, `explain`, and the one thread."""

import csv
import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

import tickmind as tm
from cases import FRAME, Spy, keeper, lockstep, numbered, play, rule, shot, soft, until, wide
from tickmind.telemetry.telemetry import KEPT_ROWS, Telemetry

KEEPER, WIDE = keeper(examples=[(shot(2), "right")]), wide()


def test_percentiles_are_within_a_hundredth_however_many_there_are():
    telemetry = Telemetry(0.0)
    for n in range(1, 10_001):
        telemetry.answered("model", "keeper", 0.0, n / 1e3, 1)
    telemetry.spoke("model", 1.0, 1.25, 3.25, 21)
    figures = telemetry.percentiles()
    assert figures["model_time_ms"] == pytest.approx({"count": 10_000, "p50": 5000, "p99": 9900, "p99.9": 9990}, 0.011)
    assert (figures["first_token_ms"]["p50"], figures["tokens_per_s"]["p50"]) == pytest.approx((250, 10), 0.011)
    assert (len(telemetry.spans), figures["queue_wait_ms"]["p50"]) == (KEPT_ROWS, None)


def test_p99_of_a_few_is_the_worst():
    telemetry = Telemetry(0.0)
    for took_s, expected in (0.02, [20, 20]), (1.0, [20, 1000]), (0.5, [500, 1000]):
        telemetry.waited(took_s)
        assert [telemetry.percentiles()["queue_wait_ms"][key] for key in ("p50", "p99")] == pytest.approx(
            expected, 0.011
        )


def test_live_run_fills_the_measures_and_both_exports(tmp_path):
    def say(messages):
        for word in ["One", "two", "three", "four."]:
            time.sleep(0.02)
            yield f"{word} "

    with tm.Mind(tm.FunctionModel(rule, latency=0.03, concurrency=3, say=say, name="scripted")) as mind:
        mind.tick(FRAME)
        reply = mind.talk("You are Odo.", moderation=False).reply_to("Hi.")
        mind.ask(KEEPER, shot(0), within=0)
        until(lambda: {mind.decide(WIDE, numbered(n)).source for n in range(9)} == {"cache"} and reply.done, mind)
        play(mind, 0.1)
        summary, stats = mind.telemetry(tmp_path / "frames.csv"), mind.stats()
        mind.telemetry(tmp_path / "trace.json")
        with pytest.raises(tm.TickmindError, match=r"\.csv"):
            mind.telemetry(tmp_path / "frames.xlsx")
    assert summary["model_time_ms"]["p50"] > 29 < summary["first_token_ms"]["p50"]
    assert (summary["queue_wait_ms"]["count"] >= 9, summary["stale"], summary["memory_bytes"]["game"] > 1e7) == (
        True,
        1,
        True,
    )
    rows = list(csv.DictReader((tmp_path / "frames.csv").read_text().splitlines()))
    assert [int(row["frame"]) for row in rows] == list(range(1, summary["frames"]))
    assert {source: sum(int(row[source]) for row in rows) for source in stats["sources"]} == stats["sources"]
    events = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    assert [event["args"]["name"] for event in events if event["ph"] == "M"] == ["game", "scripted"]
    frames, jobs = ([e for e in events if e["ph"] == "X" and (e["pid"] == 1) == own] for own in (True, False))
    assert all(frames[0]["ts"] <= job["ts"] <= frames[-1]["ts"] for job in jobs)
    in_rows = pairwise(sorted(jobs, key=lambda job: (job["tid"], job["ts"])))
    assert all(a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"] for a, b in in_rows)


def test_explanation_names_the_rung_that_decide_uses_and_asks_nothing():
    with lockstep(spy := Spy(soft)) as mind:
        cases = [(shot(), None), (shot(2), None), (shot(), ["stay"]), (shot(), ["stay", "right"])]
        cold = mind.explain(KEEPER, shot())
        play(mind, 1)
        assert (cold["source"], list(cold["why"]), spy.states) == ("fallback", ["cache", "student", "fallback"], [])
        for _ in range(2):
            for state, allowed in cases:
                told, answer = mind.explain(KEEPER, state, allowed=allowed), mind.decide(KEEPER, state, allowed=allowed)
                assert (told["action"], told["source"]) == (answer.action, answer.source)
            play(mind, 1)
        assert json.loads(json.dumps(told))["scores"] == {"model": soft(None, None)}
        assert "heading left" in str(told)
        with pytest.raises(tm.TickmindError, match="lacks"):
            mind.explain(KEEPER, {})


def test_explanation_has_the_prompt_that_the_model_gets(tiny):
    with tm.Mind(tiny) as mind:
        prompt = mind.explain(KEEPER, shot())["prompt"]
    assert prompt["assistant"] == "The ball is heading left. The shooter is in the box. The kick is a shot. I should"
    assert (prompt["user"].startswith(KEEPER.prompt), prompt["continuations"]["stay"]) == (True, " stand still.")


def test_second_thread_is_refused_on_every_call_and_may_take_over_from_one_that_ended():
    mind = lockstep()
    with ThreadPoolExecutor(1) as loader:
        loader.submit(mind.ask_and_wait, KEEPER, [shot()]).result()
    ticket, talk = mind.ask(KEEPER, shot(0), within=1), mind.talk("You are Odo.", moderation=False)
    reply, of_state = talk.reply_to("Hi."), (mind.decide, mind.explain, mind.decide_many, mind.ask_and_wait)
    calls = [(call, KEEPER, shot()) for call in of_state] + [(mind.prepare, KEEPER), (mind.forget, KEEPER)]
    calls += [
        (mind.tick, 0),
        (mind.swap, []),
        (mind.throttle, 0),
        (mind.talk, "Bo"),
        (talk.reply_to, "a"),
        (talk.note, "a"),
    ]
    calls += [(call,) for call in (mind.wait, mind.reset, mind.stats, mind.telemetry, mind.close, talk.warm)]
    calls += [(ticket.take,), (ticket.cancel,), (reply.cancel,), (lambda: mind.expect(KEEPER, shot(), within=1),)]
    with ThreadPoolExecutor(1) as other:
        for call in calls:
            assert "belongs to the thread MainThread" in str(other.submit(*call).exception()), call
    assert (mind.decide(KEEPER, shot()).source, ticket.status) == ("cache", "pending")


def test_thread_that_only_waited_does_not_keep_the_mind_and_a_refusal_hides_no_failure():
    with ThreadPoolExecutor(1) as pool:
        pool.submit((mind := lockstep()).wait).result()
        assert mind.tick(1) == 1
        pool.submit((theirs := lockstep()).tick, 1).result()
        with pytest.raises(KeyboardInterrupt), theirs:
            raise KeyboardInterrupt
