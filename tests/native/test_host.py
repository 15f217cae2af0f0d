"""What only the native library does: its options, its files, its store and its refusals."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import gguf
import msgspec
import pytest

import tickmind as tm
from cases import ROOT, snippets
from clients.engines import need
from clients.wire import Client
from native.test_protocol import GUARD, LONG_S, ask
from tickmind.policy.file import Baked

pytestmark = pytest.mark.slow

SAMPLE = ROOT / "tests" / "samples" / "native-store-1.db"


def guard(socket, **changes):
    (c := Client(socket, LONG_S)).send("define", definition=GUARD | {"name": "guard", "calibrate": False} | changes)
    return c


def source(socket, **changes):
    return ask(guard(socket, **changes), "guard", cell="1")["answer"]["source"]


@pytest.fixture
def own_model(packaged, tmp_path):
    return shutil.copyfile(packaged / "model.gguf", tmp_path / "модель.gguf")


def test_policy_of_every_decision_file_equals_pythons(open_native):
    with open_native(model="none") as socket:
        c = Client(socket)
        for path in [*(ROOT / "benchmarks" / "decisions").rglob("*.toml"), ROOT / "examples" / "hound.toml"]:
            text = path.read_text("utf-8")
            c.send("define", toml=text, decision=path.stem)
            policy, decision = c.hear("policy")["policy"], tm.Decision.load(path)
            expected = msgspec.json.decode(msgspec.json.encode(Baked.blank(decision, policy["model"])))
            for each in policy, expected:
                for example in each["decision"]["examples"]:
                    example["state"] = decision._grid.locate(example["state"])
            assert policy == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "no such.gguf"}, "no such.gguf cannot be read"),
        ({"model": ROOT}, "cannot be"),
        ({"model": ROOT / "README.md"}, "README.md cannot be loaded"),
        ({"model": None}, 'lacks "model"'),
        ({"threads": 0}, "threads must be"),
        ({"base_url": "http://localhost"}, '"base_url"'),
    ],
    ids=str,
)
def test_bad_option_fails_the_model_and_leaves_a_working_host(open_native, options, cause):
    with open_native(**options) as socket:
        c = guard(socket)
        assert cause in c.hear("status", status="failed")["error"]
        assert cause in c.hear("error")["message"]
        assert ask(c, "guard", cell="1")["status"] == "failed"
        c.send("talk", talk="t", persona="You are Mara.", lines=["Not now."])
        c.send("say", id="1", talk="t", text="Hello.")
        c.hear("said", text="Not now.", source="writer")


@pytest.mark.parametrize("share", [0, 0.0001, 0.01, 0.5, 0.9999])
def test_truncated_model_is_an_error(open_native, own_model, share):
    with own_model.open("r+b") as file:
        file.truncate(int(own_model.stat().st_size * share))
    with open_native(model=own_model) as socket:
        assert "cannot be loaded" in Client(socket).hear("status", status="failed")["error"]


def test_model_that_cannot_talk_is_an_error(open_native, packaged):
    with open_native(model=packaged / "embedder.bin") as socket:
        assert "chat template" in Client(socket).hear("status", status="failed")["error"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("llama.block_count", 0),
        ("llama.block_count", 10**6),
        ("llama.attention.head_count", 0),
        ("llama.attention.head_count_kv", 2),
        ("llama.embedding_length", 7),
        ("llama.rope.dimension_count", 10**6),
        ("llama.context_length", 0),
    ],
)
def test_model_with_a_wrong_size_in_its_header_is_an_error(open_native, own_model, key, value):
    field = gguf.GGUFReader(own_model, "r+").fields[key]
    field.parts[field.data[0]][0] = value
    del field
    with open_native(model=own_model) as socket:
        assert Client(socket).hear("status", status="failed")["error"]


SHORT_OF_MEMORY = """
import json, resource, sys, psutil
from native.library import Connection, functions
functions(sys.argv[1])
limit = psutil.Process().memory_info().vms + int(sys.argv[3]) * 10**6
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
with Connection(sys.argv[1], {"model": sys.argv[2], "threads": 1}) as socket:
    while (message := json.loads(socket.recv(600))).get("status", "loading") == "loading":
        pass
    print(message["type"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a limit on memory")
@pytest.mark.parametrize("room_mb", [100, 200, 300])
def test_too_little_memory_is_an_error(packaged, room_mb):
    line = [sys.executable, "-c", SHORT_OF_MEMORY, packaged / "libtickmind.so", packaged / "model.gguf", str(room_mb)]
    assert subprocess.check_output(line, cwd=ROOT / "tests", text=True) == "error\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it links as Linux does")
def test_manuals_c_program_hears_a_reply(packaged, tmp_path):
    (code,) = snippets(ROOT / "docs" / "protocol.md", "c")
    line = [need("gcc"), "-Wall", "-Werror", "-xc", "-", "-o", tmp_path / "game", f"-I{packaged}", f"-L{packaged}"]
    subprocess.run([*line, "-ltickmind", f"-Wl,-rpath,{packaged}"], input=code, text=True, check=True)
    assert '"source":"model"' in subprocess.check_output([tmp_path / "game"], cwd=packaged, text=True, timeout=LONG_S)


def test_overlong_prompts_are_named(open_native):
    with open_native() as socket:
        c = guard(socket, prompt="Stand guard. " * 5000)
        assert ask(c, "guard", cell="1")["status"] == "failed"
        assert "guard: the prompt is too long" in c.hear("error", status=413)["message"]
        c.send("talk", talk="t", persona="You are Mara. " * 5000, moderation=False)
        c.send("say", id="1", talk="t", text="Hello.")
        c.hear("said", source="writer")
        c.hear("error", status=413)


@pytest.mark.parametrize("setting", ["read", "guess"])
def test_what_only_python_does_is_refused_by_name(open_native, setting):
    with open_native(model="none") as socket:
        assert f'"{setting}"' in guard(socket, **{setting: True}).hear("error", status=501)["message"]


@pytest.mark.parametrize(("message", "status"), [(b'"\xff"', 400), (None, 400), (b" " * 4_000_001, 413)], ids=type)
def test_bytes_that_are_no_message_are_refused(open_native, message, status):
    with open_native(model="none") as socket:
        socket.send(message)
        Client(socket).hear("error", status=status)


@pytest.mark.parametrize("text", [b"caf\xe9", b" " * 4_000_001], ids=len)
def test_line_that_cannot_be_read_ends_its_reply(open_native, text):
    with open_native(model="none") as socket:
        socket.send(b'{"type": "say", "id": "7", "talk": "t", "text": "' + text + b'"}')
        Client(socket).hear("error", id="7")


def test_reply_ends_though_notes_have_outrun_polling(open_native):
    with open_native(model="none") as socket:
        memory = {"version": 1, "messages": [{"role": "note", "content": "Rain. " * 10_000}] * 15}
        (c := Client(socket)).send("talk", talk="t", persona="You are Mara.", memory=memory)
        for _ in range(30):
            c.send("note", talk="t", text="It rains.")
        c.send("say", id="1", talk="t", text="Hello.")
        time.sleep(3)
        c.hear("said", id="1")


def test_store_keeps_answers_for_the_same_model_and_decision_only(open_native, own_model, tmp_path):
    def launch(**changes):
        with open_native(model=own_model, store=tmp_path / "saves é" / "answers.db") as socket:
            return source(socket, **changes)

    assert [launch(), launch(), launch(prompt="Guard the gate."), launch()] == ["model", "cache", "model", "cache"]
    with own_model.open("ab") as file:
        file.write(bytes(32))
    assert launch() == "model"


def test_store_holds_no_text_of_a_feature(open_native, tmp_path):
    with open_native(store=tmp_path / "answers.db") as socket:
        c = guard(socket, features={"line": {"type": "text"}})
        assert ask(c, "guard", cell="0", texts=["my secret"])["status"] == "ready"
        assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir() if "-shm" not in path.name)


def test_store_of_version_1_opens(open_native, tmp_path):
    """Its answer is of a model file that holds the letters below, and so cannot be loaded."""
    (model := tmp_path / "model.gguf").write_bytes(b"no model")
    with open_native(model=model, store=shutil.copyfile(SAMPLE, tmp_path / "answers.db")) as socket:
        answer = ask(guard(socket), "guard", cell="1")["answer"]
        assert answer["probabilities"] == {"attack": 0.25, "flee": 0.5, "wait": 0.25}


@pytest.mark.parametrize("kind", ["python", "newer", "text"])
def test_file_that_is_no_such_store_is_left_alone(open_native, tmp_path, kind):
    path = tmp_path / "answers.db"
    shutil.copyfile({"python": SAMPLE.with_name("store-2.db"), "newer": SAMPLE, "text": ROOT / "README.md"}[kind], path)
    if kind == "newer":
        with closing(sqlite3.connect(path)) as sql:
            sql.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    with open_native(store=path) as socket:
        c = guard(socket)
        assert "is left as it is" in c.hear("error")["message"]
        assert ask(c, "guard", cell="1")["status"] == "ready"
    assert path.read_bytes() == before


def test_throttle_holds_back_what_is_only_prepared(open_native):
    with open_native() as socket:
        c = guard(socket)
        c.send("throttle", level="fair")
        c.send("prepare", decision="guard")
        for cell in "123":
            ask(c, "guard", cell=cell)
        assert {cell for message in c.heard if message["type"] == "cells" for cell in message["table"]} <= set("123")
        c.send("throttle", level="nominal")
        while "4" not in c.hear("cells")["table"]:
            pass


def test_stream_of_tickets_does_not_silence_a_character(open_native):
    with open_native() as socket:
        c = guard(socket, features={"count": {"edges": list(range(4000))}})
        c.send("talk", talk="t", persona="You are Mara.", moderation=False)
        for cell in map(str, range(4000)):
            c.send("ask", id=cell, decision="guard", cell=cell, within=LONG_S)
        c.send("say", id="reply", talk="t", text="Hello.", max_tokens=8)
        c.hear("said", source="model")
        assert sum(message["type"] == "answer" for message in c.heard) < 3000


def test_ticket_goes_before_a_reply_that_is_under_way(open_native):
    with open_native() as socket:
        c = guard(socket)
        c.send("talk", talk="t", persona="You are Mara, who sells rope. " * 150, moderation=False)
        c.send("say", id="reply", talk="t", text="Hello.")
        c.hear("status", status="ready")
        assert ask(c, "guard", cell="1")["status"] == "ready"
        assert not any(message["type"] == "token" for message in c.heard)
