"""What a release has offered stays, and what it has stored still opens. Lines and samples are added, never changed."""

import inspect
import json
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import tickmind as tm
from cases import lockstep, lunch, shot, town
from tickmind.cli import main
from tickmind.inference.matrix import read_matrix
from tickmind.server import messages, openapi
from tickmind.telemetry.rows import Frame

INTERFACE, SAMPLES = (Path(__file__).with_name(name) for name in ("interface.txt", "samples"))
KEEPER = tm.Decision.load(SAMPLES / "decision-1.toml")


def of_function(name, function):
    """The place of each argument that can be given by place, and each default."""
    yield name
    for place, each in enumerate(p for p in inspect.signature(function).parameters.values() if p.name != "self"):
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"{name}({each.name if each.kind is each.KEYWORD_ONLY else f'{place}: {each.name}'}{default})"


def of_class(name, kind):
    handed_out = kind in (tm.Answers, tm.Conversation, tm.Policy, tm.Reply, tm.Residents, tm.Ticket, tm.TickmindError)
    yield from [name] if handed_out else of_function(name, kind)
    for member in set(dir(kind)) - set(dir(Exception)):
        if not member.startswith("_"):
            value = getattr(kind, member, None)
            yield from of_function(f"{name}.{member}", value) if callable(value) else [f"{name}.{member}"]


def of_command(name, command):
    yield name
    for each in command.params:
        choices = getattr(each.type, "choices", [""])
        yield from (f"{name} {flag} {choice}".strip() for flag in each.opts for choice in choices)
    for word, below in command.commands.items() if isinstance(command, click.Group) else ():
        yield from of_command(f"{name} {word}", below)


def of_data(name, data):
    if isinstance(data, list) and data:
        yield from of_data(name, data[0])
    for key, value in data.items() if isinstance(data, dict) else ():
        yield from (f"{name}: {key}", *of_data(f"{name}: {key}", value))


def offered():
    for module in tm, tm.foresight:
        for name in set(module.__all__) - {"foresight"}:
            yield from of_class(f"{module.__name__}.{name}", getattr(module, name))
    yield from of_command("$ tickmind", main)
    yield from (
        f"{method.upper()} {path}" for path, methods in openapi.document("")["paths"].items() for method in methods
    )
    for kind in vars(messages).values():
        if tag := getattr(getattr(kind, "__struct_config__", None), "tag", None):
            yield from (f"message {tag}: {field}" for field in ("type", *kind.__struct_fields__))
    with lockstep() as mind:
        mind.decide(KEEPER, shot())
        ticket, reply = mind.ask(KEEPER, shot(), within=1), mind.talk("Odo", moderation=False).reply_to("Hi.")
        for each in ticket, reply, mind.decide_many(KEEPER, {key: [value] for key, value in shot().items()}):
            yield from (f"tickmind.{type(each).__name__}.{name}" for name in dir(each) if not name.startswith("_"))
        results = {"stats": mind.stats(), "telemetry": mind.telemetry(), "explain": mind.explain(KEEPER, shot())}
    yield from (line for call, result in results.items() for line in of_data(call, result))
    yield from (f"frames.csv: {column}" for column in Frame.__struct_fields__[1:-1])


def test_public_interface_is_as_pinned():
    """`python tests/test_promises.py` adds new lines to the file."""
    pinned, now = set(INTERFACE.read_text().splitlines()), set(offered())
    assert pinned - now == set(), "these were promised"
    assert now - pinned == set(), "these would become promises"


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "samples")


def test_policy_1_answers(samples):
    policy = tm.Policy.load(samples / "policy-1.json")
    answers = [policy.decide({"x": x + 0.5, "y": y + 0.5}) for x in (1, 18) for y in range(20)]
    assert [answer.action for answer in answers] == ["low"] * 20 + ["high"] * 20
    assert {answer.source for answer in answers} == {"cache", "student"}


def test_store_1_answers_for_decision_1_with_no_model(samples):
    with tm.Mind([], store=samples / "store-1.db") as mind:
        mind.wait()
        answer = mind.decide(KEEPER, shot(-2, 20))
    assert (answer.source, answer.probabilities) == ("cache", {"left": 0.6, "stay": 0.1, "right": 0.3})


def test_checkpoint_1_resumes(samples):
    model = tm.FunctionModel(lambda *_: "stall", name="sample")
    with tm.Mind(model) as mind, town(mind, 20, checkpoint=samples / "checkpoint-1.db") as crowd:
        crowd.on(lunch(), when="hunger", above=0.5)
        assert (crowd.day, set(crowd.events()["action"])) == (1, {"cafe"})
        crowd.run(2)
        assert (len(crowd.ledger()), len(crowd.memory(3))) == (2, 2)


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
    assert "on time and right in all" in (samples / "report.html").read_text("utf-8")


def test_matrix_1_reads(samples):
    assert [entry.quality for entry in read_matrix(samples / "matrix-1.json")] == [0.5]


def test_converted_model_1_runs(samples):
    with tm.Mind(samples / "model-1") as mind:
        (answer,) = mind.ask_and_wait(lunch(calibrate=False), [{"wallet": 5}])
    assert answer.probabilities == pytest.approx({"cafe": 0.722, "stall": 0.186, "cook": 0.093}, abs=0.01)  # at fp32


if __name__ == "__main__":
    INTERFACE.write_text("".join(f"{line}\n" for line in sorted({*INTERFACE.read_text().splitlines(), *offered()})))
