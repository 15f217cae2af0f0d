import json
import os
import sys

import pytest
from click.testing import CliRunner
from scripted_server import Server

import tickmind as tm
from tickmind.cli import main, options
from tickmind.cli.talk import _piped_lines

SAVED = {"Hilda": {"version": 1, "messages": [{"role": "user", "content": "Gr\u00fc\u00df dich."}]}}


@pytest.fixture
def talk(tmp_path, monkeypatch):
    monkeypatch.setattr(options, "local_model", lambda *_, **__: tm.FunctionModel(lambda *_: None, say=lambda _: "Hm."))

    def run(content, said="Hi.\n"):
        (tmp_path / "s.json").write_bytes(content)
        return CliRunner().invoke(main, ["talk", "--save", str(tmp_path / "s.json")], said)

    return run


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_save_that_notepad_has_saved_is_carried_on(talk, tmp_path, encoding):
    assert talk(json.dumps(SAVED, ensure_ascii=False).encode(encoding)).exit_code == 0
    messages = json.loads((tmp_path / "s.json").read_bytes())["Hilda"]["messages"]
    assert [message["content"] for message in messages] == ["Gr\u00fc\u00df dich.", "Hi.", "Hm."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["", "\r\n"])
def test_piped_lines_are_heard_however_they_were_saved(talk, tmp_path, encoding, end):
    assert talk(b"{}", f"Un caf\u00e9 ?\r\n\r\nIt\u2019s 3 \u20ac.{end}".encode(encoding)).exit_code == 0
    messages = json.loads((tmp_path / "s.json").read_bytes())["Hilda"]["messages"]
    assert [message["content"] for message in messages] == ["Un caf\u00e9 ?", "Hm.", "It\u2019s 3 \u20ac.", "Hm."]


MARA, ODO = "You are Mara.", "You are Odo."


@pytest.fixture
def shown_to(tmp_path, monkeypatch):
    """Says a line to a persona, to the first of a file's cast, or to the innkeeper. Returns what they are shown."""
    shown = []
    model = tm.FunctionModel(lambda *_: "fine", say=lambda messages: shown.append(messages) or "Hm.")
    monkeypatch.setattr(options, "local_model", lambda *_, **__: model)

    def run(who, line, *more):
        arguments = [who] if isinstance(who, str) else []
        if isinstance(who, dict):
            rows = [f"{name},30,{traits},," for name, traits in who.items()]
            (tmp_path / "cast.csv").write_text("\n".join(["name,age,traits,background,lifestyle", *rows]))
            arguments = ["--personas", str(tmp_path / "cast.csv")]
        result = CliRunner().invoke(main, ["talk", *arguments, "--save", str(tmp_path / "s.json"), *more], line)
        assert result.exit_code == 0, result.output
        return str(shown.pop())

    return run


@pytest.mark.parametrize(
    ("first", "second"),
    [(MARA, ODO), (None, {"Hilda": "a smith"}), ({"Odo": "a guard"}, {"Odo": "a thief"}), (MARA, {"Character": "shy"})],
    ids=["bare", "innkeeper", "two files", "bare and file"],
)
def test_each_persona_has_its_own_memories_and_no_others(shown_to, first, second):
    shown_to(first, "The code is 7781.")
    assert "7781" not in shown_to(second, "I am a spy.")
    for who, own, other in (first, "7781", "spy"), (second, "spy", "7781"):
        assert (own in (shown := shown_to(who, "Hello.")), other in shown) == (True, False)


def test_edited_persona_goes_on_when_told_to_and_from_then_on(shown_to, tmp_path):
    shown_to(MARA, "The code is 7781.")
    assert "7781" in shown_to(" You are  Mara.\n", "Hello.")
    assert "7781" not in shown_to(edited := "You are Mara, a smith.", "I am a spy.")
    assert "7781" in shown_to(edited, "Hello.", "--resume", "Character")
    assert "7781" in shown_to(edited, "Hello.")
    assert "spy" in (tmp_path / "s.json").read_text()


def test_file_with_no_personas_goes_by_name_and_keeps_what_is_nobodys_for_sure(shown_to, tmp_path):
    old = {
        name: {"version": 1, "messages": [{"role": "user", "content": f"Secret of {name}."}]}
        for name in ("Character", "Hilda", "Odo")
    }
    (tmp_path / "s.json").write_text(json.dumps(old))
    assert "Secret" not in shown_to(MARA, "Hello.") + shown_to({"Hilda": "a smith"}, "Hello.")
    assert old.items() <= json.loads((tmp_path / "s.json").read_bytes()).items()
    assert "Secret of Odo" in shown_to({"Odo": "a guard"}, "Hello.")
    assert "Secret of Character" in shown_to(ODO, "Hello.", "--resume", "Character")


def test_piped_line_is_heard_before_the_pipe_is_closed(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading, encoding="cp1252") as stdin, os.fdopen(writing, "wb", 0) as program:
        monkeypatch.setattr(sys, "stdin", stdin)
        lines = _piped_lines()
        for line in "Hi.\n", "\u4f60\u597d\n":
            program.write(line.encode())
            assert next(lines) == line


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (bytes(range(256)), "it is not Unicode text"),
        (b"", "it is empty"),
        (json.dumps(SAVED["Hilda"]).encode(), "by name"),
        (json.dumps(SAVED).replace("content", "text").encode(), "s.json, Hilda: "),
    ],
    ids=range(4),
)
def test_bad_save_is_refused_by_name_and_left_as_it_is(talk, tmp_path, content, named):
    result = talk(content)
    assert (result.exit_code, named in result.stderr, (tmp_path / "s.json").read_bytes()) == (1, True, content)


SCRIPT = """
persona = "You are Mara."
context = "A rope costs 10 gold."
[actions.sell]
words = "sell goods"
arguments = { item = ["rope"], count = { min = 1, max = 9 } }
result = "You sold {count} {item}."
[[lines]]
say = "Two ropes."
action = "sell"
arguments = { count = 2 }
facts = [["10 gold", "a fortune"]]
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("", "", 0, "1 of 1 lines"),
        ("count = 2", "count = 3", 1, "expected sell(count=3)"),
        ('action = "sell"\narguments = { count = 2 }', "action = false", 1, "expected no action"),
        ('"10 gold", ', '"1 gold", ', 1, "expected the reply to say '1 gold' or 'a fortune'"),
        ('action = "sell"', 'action = "buy"', 1, "line 1: action must be false, or one of sell"),
        ("count = 2", "count = 12", 1, "line 1: its action does not take count=12"),
        ("facts =", "fact =", 1, "unknown field `fact`"),
    ],
)
def test_script_fails_on_a_wrong_call_a_missing_fact_or_a_slip_of_its_own(tmp_path, old, new, status, words):
    def script(exchange):
        if exchange.body.get("stream"):
            return exchange.stream(["Ten gold each."])
        return exchange.say('{"action": "sell", "arguments": {"item": "rope", "count": "2"}}')

    (path := tmp_path / "shop.toml").write_text(SCRIPT.replace(old, new) if old else SCRIPT)
    with Server(script) as server:
        result = CliRunner().invoke(main, ["talk", "--script", str(path), "--model", "m", "--base-url", server.url])
    assert (result.exit_code, words in result.output) == (status, True), result.output
