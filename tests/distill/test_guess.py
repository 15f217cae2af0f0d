import random
import zlib

import numpy as np
import pytest

import tickmind as tm
from cases import ACTIONS, field, lockstep, model_stats, roam, spot, standing, thirds

pytestmark = pytest.mark.slow


def inconsistent(decision, state):
    """In 8% of the cells it gives another action, and always the same."""
    rng, action = random.Random(zlib.crc32(b"%d" % decision._grid.locate(state))), thirds(decision, state)
    return rng.choice([other for other in ACTIONS if other != action]) if rng.random() < 0.08 else action


def with_force(decision, state):
    return inconsistent(decision, state), {"force": 5 * int(state["y"])}


def sources(results):
    return [answer.source for answer, _ in results]


def columns(rows):
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


@pytest.fixture(scope="module")
def guessing():
    decision = field(max_error=0.01, params={"force": tm.Param(0, 100, ["soft", "hard"])})
    with lockstep(with_force, latency=0.1) as mind:
        yield mind, decision, roam(mind, decision, 60, random.Random(0), inconsistent)


def test_unproven_student_guesses_once_it_beats_the_fallback_and_its_calls_still_go_to_the_model(guessing):
    mind, decision, results = guessing
    stats, asked = standing(mind), model_stats(mind)["answers"]
    assert "guess" not in sources(results[:100])
    assert sources(results[-200:]).count("guess") > 150
    assert np.mean([right for answer, right in results[-200:] if answer.source == "guess"]) > 0.7
    assert (stats["student"]["speaking"], stats["guess"]["speaking"]) == (False, True)
    assert stats["guess"]["wins"] > stats["guess"]["losses"]
    assert stats["sources"]["guess"] == sources(results).count("guess")
    roam(mind, decision, 5, random.Random(1))
    assert model_stats(mind)["answers"] - asked > 40


def test_explain_gives_the_score_against_the_fallback(guessing):
    mind, decision, _ = guessing
    told = next(e for n in range(20) if (e := mind.explain(decision, spot(random.Random(-n))))["source"] == "guess")
    assert "beats the fallback by {wins} audits to {losses}".format(**standing(mind)["guess"]) in told["why"]["guess"]


@pytest.mark.parametrize("masks", [[None], [None, ["left", "stay"], ["stay", "right"], ["left"]]])
def test_decide_many_guesses_as_decide_does(guessing, masks):
    (mind, decision, _), rng = guessing, random.Random(2)
    rows, allowed = [spot(rng) for _ in range(300)], [rng.choice(masks) for _ in range(300)]
    many = mind.decide_many(decision, columns(rows), allowed=allowed if any(masks) else None)
    loop = [mind.decide(decision, row, allowed=mask) for row, mask in zip(rows, allowed, strict=True)]
    assert "guess" in many.sources
    assert list(zip(many.actions, many.sources, strict=True)) == [(answer.action, answer.source) for answer in loop]
    assert many.params["force"].tolist() == pytest.approx([answer.params["force"] for answer in loop], abs=1e-2)
    shares = [[a.probabilities.get(k, 0) if a.probabilities else np.nan for k in ACTIONS] for a in loop]
    np.testing.assert_allclose(many.probabilities, shares, atol=1e-4)


def test_game_on_decide_many_alone_gets_guesses_and_they_are_misses():
    decision, rng = field(max_error=0.01), random.Random(0)
    with lockstep(inconsistent, latency=0.1) as mind:
        for _ in range(80):
            answers = mind.decide_many(decision, columns([spot(rng) for _ in range(20)]))
            mind.tick(0.5)
        mind.wait()
        state = next(s for _ in range(50) if mind.explain(decision, s := spot(rng))["source"] == "guess")
        mind.decide_many(decision, columns([state]))
        mind.wait()
        assert mind.decide(decision, state).source == "cache"
    assert "guess" in answers.sources


def test_guess_false_leaves_those_calls_to_the_fallback():
    with lockstep(inconsistent, latency=0.1) as mind:
        results = roam(mind, field(max_error=0.01, guess=False), 40, random.Random(0))
    assert set(sources(results)) == {"cache", "fallback"}


def test_guesses_stop_when_the_fallback_has_become_the_better():
    is_good, rng = [], random.Random(0)
    decision = field(max_error=0.01, fallback=lambda state: inconsistent(decision, state) if is_good else "stay")
    with lockstep(inconsistent, latency=0.1) as mind:
        assert "guess" in sources(roam(mind, decision, 25, rng))
        is_good.append(True)
        assert any("guess" not in sources(roam(mind, decision, 10, rng)) for _ in range(15))
        assert not standing(mind)["guess"]["speaking"]


def test_second_launch_guesses_from_its_first_frame(tmp_path):
    decision = field(max_error=0.01)
    for seconds in 40, 1:
        with lockstep(inconsistent, latency=0.1, store=tmp_path / "store.db") as mind:
            results = roam(mind, decision, seconds, random.Random(seconds))
    assert "guess" in sources(results[:5])
