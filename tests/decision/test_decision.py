import copy
import dataclasses
import json
import math

import pytest

import tickmind as tm
from cases import ROOT, keeper, lockstep, shot, soft

TOML = (ROOT / "examples" / "keeper.toml").read_text()


@pytest.mark.parametrize(
    ("define", "named"),
    [
        (lambda: keeper(prompt=" "), "keeper: prompt"),
        (lambda: keeper(features={}), "features"),
        (lambda: keeper(features={"ball": [1]}), 'feature "ball"'),
        (lambda: keeper(actions=["stay"]), "actions"),
        (lambda: keeper(actions={"stay": "wait", "go": "wait"}), "same words"),
        (lambda: keeper(fallback="fly"), "fallback"),
        (lambda: keeper(ttl=0), "ttl"),
        (lambda: keeper(max_error=2), "max_error"),
        (lambda: keeper(calibrate="no"), "calibrate"),
        (lambda: keeper(examples=[(shot(), "fly")]), "example 1"),
        (lambda: keeper(examples=[({"ball": 1}, "left")]), 'example 1: the state lacks feature "shooter"'),
        (lambda: keeper(examples=[(shot(-2), "left"), (shot(-3), "stay")]), "example 2 .* same cell"),
        (lambda: keeper(features={str(n): tm.Number([1, 2]) for n in range(60)}), "cells"),
        (lambda: tm.Number([2, 1]), "edges must rise"),
        (lambda: tm.Number([math.nan]), "edges"),
        (lambda: tm.Number(range(10**12)), "limit"),
        (lambda: tm.Number([1, 2], ["a", "b"]), "2 edges need 3 words; got 2"),
        (lambda: tm.Category("abc"), "values must be a list"),
        (lambda: tm.Category(["a", "a"]), "differ"),
        (lambda: tm.Vector([0]), "above 0"),
        (lambda: tm.Vector(sectors=0), "sectors"),
        (lambda: tm.LocalModel("a/b", precision="int3"), "precision"),
        (lambda: tm.FunctionModel(soft, concurrency=0), "concurrency"),
        (lambda: tm.Mind(soft), "FunctionModel"),
    ],
)
def test_bad_definition_raises_at_once_and_names_the_field(define, named):
    with pytest.raises(tm.TickmindError, match=named):
        define()


def test_decision_and_answer_cannot_be_changed():
    decision = keeper()
    (answer,) = lockstep(soft).ask_and_wait(decision, [shot()])
    with pytest.raises(AttributeError):
        decision.prompt = "other"
    with pytest.raises(TypeError):
        decision.actions["fly"] = "fly"
    with pytest.raises(TypeError):
        answer.probabilities["left"] = 1
    assert copy.deepcopy(answer) in {answer}
    assert json.loads(json.dumps(dataclasses.asdict(answer)))["probabilities"]["left"] == pytest.approx(0.6)


def load(tmp_path, text):
    path = tmp_path / "a decision.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return tm.Decision.load(path)


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + TOML, TOML.replace("\n", "\r\n"), TOML.replace("[features]", "[Features]"), "version = 1\n" + TOML],
    ids=["bom", "crlf", "case", "version"],
)
def test_file_reads_the_same_however_it_was_saved(tmp_path, text):
    assert load(tmp_path, text)._key == load(tmp_path, TOML)._key


def test_file_holds_all_five_features(tmp_path):
    more = 'd = { yes = "a", no = "b" }\ne = { edges = [3], sectors = 4 }\nf = { type = "text", label = "line" }\n'
    features = load(tmp_path, TOML.split("[[")[0].replace("[actions]", more + "[actions]")).features
    expected = [*keeper().features.values(), tm.Flag(yes="a", no="b"), tm.Vector([3], sectors=4), tm.Text(label="line")]
    assert list(features.values()) == expected


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (TOML.replace("fallback", "falback"), 'did you mean "fallback"'),
        (TOML.replace(', "far out"', ""), 'feature "shooter": 2 edges need 3 words'),
        (TOML.replace("values", "options"), 'feature "kick" needs'),
        (TOML.replace('"keeper"', "keeper"), "line 1"),
        ("version = 2\nnew = 1\n" + TOML, "version 2"),
        (bytes(range(256)), "it is not text"),
        ("a = " + "[" * 5000, "nested|TOML"),
        ("#" * 5_000_000, "limit"),
        (TOML.replace("-0.9", "-" + "9" * 400), "edges must be a finite number"),
        (TOML.replace("-0.9", "9" * 5000), "too many digits"),
        (TOML.replace("-0.9", "0x" + "f" * 5000), "too many digits"),
        (TOML + '[params]\nforce = { low = -1e308, high = 1e308, levels = ["a", "b"] }', "low and high must be from"),
        (TOML.replace("name = ", "name =\u00a0"), "line 1.*without the no-break space"),
        ("\ufeff" + TOML.replace('"keeper"', "\u201ckeeper\u201d"), "without the left double quotation mark"),
    ],
    ids=range(14),
)
def test_bad_file_is_refused_by_name(tmp_path, text, named):
    with pytest.raises(tm.TickmindError, match=f"a decision.toml: .*({named})"):
        load(tmp_path, text)
