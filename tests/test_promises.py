"""What a release has offered stays, and what it has stored still opens. Lines and samples are added, never changed."""

import inspect
import json
import re
import shutil
import sqlite3
from contextlib import closing
from itertools import product
from operator import attrgetter
from pathlib import Path
from typing import get_args

import click
import pytest
from click.testing import CliRunner

import tickmind as tm
from cases import ROOT, keeper, lockstep, lunch, shot, town
from tickmind.cli import main
from tickmind.inference.matrix import read_matrix
from tickmind.server import messages, openapi
from tickmind.telemetry.rows import Frame

INTERFACE, SAMPLES = (Path(__file__).with_name(name) for name in ("interface.txt", "samples"))
KEEPER = tm.Decision.load(SAMPLES / "decision-1.toml")
PINNED = [line for line in INTERFACE.read_text().splitlines() if line and not line.startswith("#")]
SIGNATURES = [line for line in PINNED if line.endswith(")")]
LISTS = [line for line in PINNED if not line.endswith(")")]


def of_command(name, command):
    """Yields pairs of a subject and a word that it offers, as do the next two."""
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    yield from ((name, f"<{place}>") for place in range(1, len(arguments) + 1))
    for option in command.params:
        for flag in *option.opts, *option.secondary_opts:
            yield from ((name, flag), (name, f"{flag}={option.default}"))
            yield from ((f"{name} {flag}", choice) for choice in getattr(option.type, "choices", ()))
    for word, below in getattr(command, "commands", {}).items():
        yield name, word
        yield from of_command(f"{name} {word}".replace("$ tickmind ", "$ "), below)


def of_data(name, data):
    if isinstance(data, list) and data:
        yield from of_data(name, data[0])
    for key, value in data.items() if isinstance(data, dict) else ():
        yield name, key
        yield from of_data(f"{name}.{'*' if key == KEEPER.name else key}", value)


def of_server():
    for path, methods in openapi.document("")["paths"].items():
        yield from ((method.upper(), path) for method in methods)
    for kind in get_args(messages.Message):
        yield from ((f"message {kind.__struct_config__.tag}", field) for field in kind.__struct_fields__)


@pytest.fixture(scope="module")
def offered():
    pairs = {*of_command("$ tickmind", main), *of_server()}
    pairs |= {("frames.csv", column) for column in Frame.__struct_fields__}
    with lockstep() as mind:
        objects = [
            KEEPER,
            tm.Rule("left"),
            mind.decide(KEEPER, shot()),
            mind.ask(KEEPER, shot(), within=1),
            mind.talk("Odo", moderation=False).reply_to("Hi."),
            mind.decide_many(KEEPER, {key: [value] for key, value in shot().items()}),
            tm.Policy.load(SAMPLES / "policy-1.json"),
            tm.Blend(KEEPER),
        ]
        results = {"stats": mind.stats(), "telemetry": mind.telemetry(), "explain": mind.explain(KEEPER, shot())}
    for call, result in results.items():
        pairs.update(of_data(call, result))
    pairs.update(("Mind.rules", member) for member in dir(tm.Mind([]).rules(KEEPER)))
    for each in objects:
        pairs.update((type(each).__name__, member) for member in dir(each))
    for module in tm, tm.foresight:
        for name in module.__all__:
            pairs.add((module.__name__, name))
            pairs.update((name, member) for member in dir(getattr(module, name)))
    return pairs


def test_pinned_names_options_and_keys_are_still_offered(offered):
    pinned = set()
    for line in LISTS:
        subjects, words = line.split(": ")
        pinned.update(product(subjects.split(", "), words.split()))
    assert pinned - offered == set()


@pytest.mark.parametrize("line", SIGNATURES, ids=lambda line: line.partition("(")[0])
def test_pinned_signature_still_takes_the_same_calls(line):
    """A function may gain optional arguments, but none that moves a pinned one. A required one may become optional."""
    name, _, arguments = line.removesuffix(")").partition("(")
    pinned = inspect.signature(eval(f"lambda {arguments}: None")).parameters
    now = {key: each for key, each in inspect.signature(attrgetter(name)(tm)).parameters.items() if key != "self"}
    by_place = [key for key, each in pinned.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert [key for key, each in now.items() if each.kind is each.POSITIONAL_OR_KEYWORD][: len(by_place)] == by_place
    assert {key for key, each in now.items() if each.default is each.empty} <= pinned.keys() <= now.keys()
    defaults = {key: each.default for key, each in pinned.items() if each.default is not each.empty}
    assert {key: now[key].default for key in defaults} == defaults


def test_only_what_the_manual_shows_is_pinned():
    pages = [page for page in (ROOT / "docs").glob("*.md") if page.name != "architecture.md"]
    shown = {word for page in pages for word in re.findall(r"-*[a-zA-Z][\w-]*", page.read_text("utf-8"))}
    pinned = {word for line in PINNED for word in re.findall(r"(?<!\w)-*[a-zA-Z][\w-]*", line)}
    assert pinned - shown == set()


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "samples")


def test_policy_1_answers(samples):
    policy = tm.Policy.load(samples / "policy-1.json")
    answers = [policy.decide({"x": x + 0.5, "y": y + 0.5}) for x in (1, 18) for y in range(20)]
    assert [answer.action for answer in answers] == ["low"] * 20 + ["high"] * 20
    assert {answer.source for answer in answers} == {"cache", "student"}


def test_policy_2_answers_by_its_rules(samples):
    policy = tm.Policy.load(samples / "policy-2.json")
    states = shot(-2, 10, "a header"), shot(-2, 10), shot(-2, 3), shot(2, 20), shot(2, 10)
    assert [(answer.action, answer.source, answer.reason) for answer in map(policy.decide, states)] == [
        ("stay", "rule", None),
        ("left", "rule", "Dive left if the ball heads left."),
        ("stay", "forced", None),
        ("stay", "cache", None),
        ("right", "cache", None),
    ]


def test_store_1_answers_for_decision_1_with_no_model(samples):
    with tm.Mind([], store=samples / "store-1.db") as mind:
        mind.wait()
        answer = mind.decide(KEEPER, shot(-2, 20))
    assert (answer.source, answer.probabilities) == ("cache", {"left": 0.6, "stay": 0.1, "right": 0.3})


def test_store_1_becomes_version_2_and_keeps_its_answers(samples):
    with lockstep(store=samples / "store-1.db") as mind:
        mind.ask_and_wait(keeper(name="another"), [shot()])
    with closing(sqlite3.connect(samples / "store-1.db")) as sql:
        assert sql.execute("PRAGMA user_version").fetchone() == (2,)
    test_store_1_answers_for_decision_1_with_no_model(samples)


def test_pending_changes_1_answer_as_part_of_their_store(samples):
    (samples / "pending-1.json").rename(samples / "store-1.db-pending-1.json")
    with tm.Mind([], store=samples / "store-1.db") as mind:
        mind.wait()
        answer = mind.decide(KEEPER, shot(2, 20))
    assert (answer.action, answer.source) == ("right", "cache")


def test_store_2_and_recording_2_have_the_rules_that_were_read(samples):
    for source in {"store": samples / "store-2.db"}, {"replay": samples / "recording-2.db"}:
        with tm.Mind([], strict=True, **source) as mind:
            mind.wait()
            answers = [mind.decide(KEEPER, shot(ball, 20)) for ball in (-2, 2)]
        assert [(answer.action, answer.source) for answer in answers] == [("left", "rule"), ("right", "cache")]
    CliRunner().invoke(main, ["report", str(samples / "recording-2.db"), "-o", str(samples / "report.html")])
    assert "left when ball is heading left" in (samples / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["recording-2-text.db", "recording-3.db"])
def test_recordings_with_texts_and_with_their_hashes_replay_and_report(samples, name):
    parts = {"features": {"said": tm.Text()}, "actions": {"nod": "nod", "frown": "frown"}, "fallback": "frown"}
    hearer = tm.Decision("hearer", prompt="Answer the visitor.", **parts)
    with tm.Mind(replay=samples / name, strict=True) as mind:
        ticket = mind.ask(hearer, {"said": "Hi."}, within=9)
        reply = mind.talk("Odo", moderation=False).reply_to("Hi.")
        mind.wait()
        assert (ticket.take().action, reply.text) == ("nod", "Good day.")
        assert mind.decide(hearer, {"said": "Hi."}).source == "cache"
        assert mind.decide_many(hearer, {"said": ["Hi.", "Bye."]}).actions.tolist() == ["nod", "frown"]
        assert mind.ask_and_wait(hearer, [{"said": "Bye."}])[0].action == "nod"
    CliRunner().invoke(main, ["report", str(samples / name), "-o", str(samples / "report.html")])
    assert "<h3>hearer</h3>" in (samples / "report.html").read_text("utf-8")


@pytest.mark.parametrize("version", [1, 2])
def test_checkpoint_resumes(samples, version):
    model, path = tm.FunctionModel(lambda *_: "stall", name="sample"), samples / f"checkpoint-{version}.db"
    with tm.Mind(model) as mind, town(mind, 20, checkpoint=path, same_model=version > 1) as crowd:
        crowd.on(lunch(), when="hunger", above=0.5)
        assert (len(crowd.ledger()), set(crowd.events()["action"])) == (1, {"cafe"})
        crowd.run(2)
        assert (len(crowd.ledger()), len(crowd.memory(3)), set(crowd.events()["action"])) == (2, 2, {"cafe"})


def test_conversation_1_loads(samples):
    talk, saved = tm.Mind([]).talk("You are Odo.", moderation=False), json.loads((samples / "talk-1.json").read_bytes())
    talk.load(saved)
    assert (talk.save()["messages"], len(saved["messages"])) == (saved["messages"], 3)


def test_recording_1_replays_and_reports(samples):
    with tm.Mind(replay=samples / "recording-1.db", strict=True) as mind:
        ticket, reply = mind.ask(KEEPER, shot(-2, 20), within=9), mind.talk("Odo", moderation=False).reply_to("Hi.")
        sources = [mind.tick(0) and mind.decide(KEEPER, shot(-2, 20)).source for _ in range(3)]
        many, answer = mind.decide_many(KEEPER, {key: [value] for key, value in shot(-2, 20).items()}), ticket.take()
    assert (sources, answer.action, reply.text) == (["fallback", "cache", "cache"], "left", "Good day.")
    assert many.probabilities.tolist() == [[0.6, 0.1, 0.3]]
    CliRunner().invoke(main, ["report", str(samples / "recording-1.db"), "-o", str(samples / "report.html")])
    assert "agrees with the model, in all" in (samples / "report.html").read_text("utf-8")


def test_matrix_1_reads(samples):
    assert [entry.quality for entry in read_matrix(samples / "matrix-1.json")] == [0.5]


@pytest.mark.parametrize(("version", "expected"), [(1, [0.722, 0.186, 0.093]), (2, [0.245, 0.485, 0.270])])
def test_converted_model_decides_and_speaks(samples, version, expected):
    with tm.Mind(samples / f"model-{version}") as mind:
        (answer,) = mind.ask_and_wait(lunch(calibrate=False), [{"wallet": 5}])
        mind.talk("Odo.", moderation=False).reply_to("Hi.", max_tokens=4)
        mind.wait()
        assert mind.stats()["models"][0]["spend"]["output_tokens"] > 0
    assert list(answer.probabilities.values()) == pytest.approx(expected, abs=0.01)  # at fp32
