import json
import os
import sys

import pytest
from click.testing import CliRunner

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
