"""Each reader of users' files, in a child process whose memory and CPU time are capped."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from functools import partial
from pathlib import Path

import click
import msgspec
import psutil
import pytest
from msgspec import Raw, msgpack

import tickmind as tm
from cases import ROOT, keeper, wide
from tickmind.cli.city import read_people
from tickmind.cli.demo import read_chances
from tickmind.cli.saved_talks import read_save
from tickmind.cli.states import read_states
from tickmind.cli.talk import read_personas
from tickmind.convert.checkpoint import read_settings
from tickmind.convert.manifest import read_manifest
from tickmind.crowd.timeline import resident_timeline
from tickmind.inference.matrix import read_matrix
from tickmind.policy.file import Baked
from tickmind.report.run import read_run

resource = pytest.importorskip("resource")

MORE_MEMORY_BYTES, CPU_S = 1_000_000_000, 120
SAMPLES = ROOT / "tests" / "samples"
TOML = (SAMPLES / "decision-1.toml").read_text()


def replay(path):
    with tm.Mind(replay=path, strict=True) as mind:
        return mind.tick(0)


READERS = {
    "decision": lambda path: len(tm.Decision.load(path).examples),
    "policy": lambda path: len(tm.Policy.load(path)._table),
    "states": lambda path: len(read_states(path, keeper())),
    "shots": lambda path: len(read_chances(path)),
    "people": lambda path: len(read_people(path, None)["id"]),
    "personas": lambda path: len(read_personas(path)),
    "save": lambda path: len(read_save(path)),
    "matrix": lambda path: len(read_matrix(path)),
    "manifest": lambda path: read_manifest(path.parent),
    "config": lambda path: len(read_settings(path.parent, path.name)),
    "report": lambda path: len(read_run(path).frames),
    "replay": replay,
    "why": lambda path: len(list(resident_timeline(path, "0"))),
}
MEGABYTES = {"decision": 4, "policy": 128, "save": 64, "matrix": 16, "manifest": 16, "config": 200}
MEGABYTES |= dict.fromkeys(["states", "shots", "people", "personas"], 64)


def sparse(path):
    """Larger than the cap, so a reader that takes it whole fails."""
    with path.open("wb") as file:
        file.truncate(2 * MORE_MEMORY_BYTES)


def text(make):
    return lambda path: path.write_text(make())


def rows(header, row, count):
    return text(lambda: "\n".join([header, *map(row.format, range(count))]))


def database(sample, script, insert=None, make=list):
    def write(path):
        with closing(sqlite3.connect(shutil.copyfile(SAMPLES / sample, path))) as sql, sql:
            sql.executescript(script)
            for value in make():
                sql.execute(insert, [value])

    return write


def recording(table, make, times=1):
    statements = f"DELETE FROM {table}", f"INSERT INTO {table} VALUES (?)"
    return database("recording-1.db", *statements, lambda: [make()] * times)


def chunks(table, make, times=1):
    return recording(table, lambda: zlib.compress(msgpack.encode(make()), 1), times)


def computed(sample, table):
    """A gigabyte in each row, from a file of a few kilobytes."""
    view = f"CREATE VIEW {table} AS SELECT 1 AS rowid, 'marks' AS part, zeroblob(999999999) AS content"
    return database(sample, f"DROP TABLE {table}; {view}")


def empty_lists(count):
    return Raw(b"\xdd" + count.to_bytes(4) + b"\x90" * count)


def news(topic, questions, result):
    places = [0] * len(questions)
    return {
        "topics": [topic],
        "topic_places": places,
        "questions": questions,
        "results": [result],
        "result_places": places,
    }


def policy(decision=(), **parts):
    plain = json.loads(json_of(Baked.blank(keeper()))) | {"order": None}
    return json_of(plain | {"decision": plain["decision"] | dict(decision)} | parts)


def json_of(value):
    return msgspec.json.encode(value).decode()


def repeated(item, count):
    return Raw(b"[" + item + (b"," + item) * (count - 1) + b"]")


def bomb():
    """Ten gigabytes of zeros. After a full flush, a block stands alone, and so can be repeated."""
    packer = zlib.compressobj()
    first, again = (packer.compress(bytes(1_000_000)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + again * 10_000


def large_policy():
    table = {cell: {"action": "left", "probabilities": [0.6, 0.1, 0.3]} for cell in range(50_000)}
    baked = {"format": "tickmind-policy", "version": 1, "model": "m", "decision": Baked.blank(wide()).decision}
    return json.dumps(baked | {"table": table, "student": None, "threshold": None, "measured": None})


def large_matrix():
    return json.dumps(
        {"version": 1, "entries": json.loads((SAMPLES / "matrix-1.json").read_bytes())["entries"] * 40_000}
    )


DEEP_JSON = text(lambda: '{"version": 1, "more": ' + "[" * 1_000_000)
FRAME, SAID = [*[1] * 14, [0] * 6], {"version": 1, "messages": [{"role": "user", "content": "Hi. " * 250}] * 500}
EXAMPLE = '[[examples]]\nstate = { ball = 9, shooter = 1, kick = "a shot" }\naction = "right"\n' + "#" * 700 + "\n"
COMPASS, LONG = {"edges": list(range(1, 4096)), "sectors": 64}, "x" * 200_000
ALL_BINS = {"action": "left", "when": {"at": {"from": 1}}}
LEVELS = {"low": 0, "high": 1, "levels": ["soft", "hard"]}
EXAMPLES = [{"state": {"a": a, "b": b}, "action": "left"} for a in range(100) for b in range(100)]
PAIR = {key: {"values": list(range(100))} for key in "ab"}
GROWING = {
    "a label in each bin": {"features": {"at": COMPASS | {"label": LONG}}},
    "a name in each example": {"features": PAIR, "examples": EXAMPLES, "params": {LONG: LEVELS}},
    "all bins in each rule": {"features": {"at": COMPASS}, "rules": [ALL_BINS] * 256},
}
WIDE = [{"weights": repeated(b"[0]", 500_000), "biases": repeated(b"0", 500_000)}]
SHARED_TEXT = {"name": "ids", "shape": [50_000], "dtype": "<u4", "data": bytes(200_000), "texts": [LONG]}
ONLY_PIECE = "DELETE FROM pieces", "INSERT INTO pieces VALUES ('marks', ?)"
MEMORY = "MB of memory"
CASES = {
    # The reader, what is odd about the file: how it is written, and the message or the count of what was read.
    **{f"{reader}, too large": (sparse, f"limit of {most} MB") for reader, most in MEGABYTES.items()},
    **{f"{reader}, nested": (DEEP_JSON, "nested too deeply") for reader in ("policy", "save", "matrix", "manifest")},
    "config, nested": (DEEP_JSON, "damaged"),
    "decision, nested": (text(lambda: "a = " + "[" * 1_000_000), "nested|TOML"),
    "decision, dotted": (text(lambda: "a." * 1_000_000 + "a = 1"), "nested too deeply"),
    "states, one long value": (text(lambda: "ball,shooter,kick\n" + "1" * 10_000_000), "line 2: .*limit"),
    **{f"policy, {odd}": (text(partial(policy, parts)), MEMORY) for odd, parts in GROWING.items()},
    "policy, empty lists": (text(lambda: policy({"examples": repeated(b"[]", 15_000_000)})), MEMORY),
    "policy, empty rows": (
        text(lambda: policy(table=Raw(b'{"0":{"action":"left"}' + b',"1":{"action":"left"}' * 1_500_000 + b"}"))),
        f"its table .* {MEMORY}",
    ),
    "policy, wide student": (
        text(lambda: policy(student={"voters": [WIDE], "params": [], "sure": 1, "ranks": True})),
        "units",
    ),
    "save, empty lists": (text(lambda: json_of({"Odo": {"messages": repeated(b"[]", 20_000_000)}})), MEMORY),
    "report, bomb": (recording("notes", bomb), "limit of 128 MB"),
    "replay, bomb": (recording("calls", bomb), "limit of 128 MB"),
    "report, empty lists": (chunks("notes", lambda: {"stats": {"": empty_lists(20_000_000)}}), MEMORY),
    "replay, empty lists": (chunks("calls", lambda: {"questions": empty_lists(20_000_000)}), MEMORY),
    "replay, a list that only claims its length": (
        recording("calls", lambda: zlib.compress(b"\x81\xa9questions\xdd\xff\xff\xff\xff")),
        "damaged",
    ),
    "replay, stats without end": (
        chunks("calls", lambda: news("models", [None], {"": empty_lists(4_000_000)}), 9),
        "limit of 1 MB",
    ),
    "replay, readings without end": (
        chunks("calls", lambda: news("reading", list(map(str, range(9000))), ["failed", None, LONG])),
        "limit",
    ),
    "report, days without end": (chunks("notes", lambda: {"days": [{"": [LONG] * 20}]}, 999), MEMORY),
    "report, a label in each bin": (
        chunks("notes", lambda: {"decisions": {"": Baked.blank(keeper()).decision | GROWING["a label in each bin"]}}),
        MEMORY,
    ),
    "report, computed rows": (computed("recording-1.db", "notes"), "tables are not those"),
    "why, computed rows": (computed("checkpoint-1.db", "pieces"), "tables are not those"),
    "why, one text for all": (database("checkpoint-1.db", *ONLY_PIECE, lambda: [msgpack.encode(SHARED_TEXT)]), MEMORY),
    "report, nested": (recording("notes", lambda: zlib.compress(b"\x81\xa4more" + b"\x91" * 1_000_000)), "damaged"),
    "replay, nested": (
        recording("calls", lambda: zlib.compress(b"\x81\xa9questions" + b"\x91" * 1_000_000)),
        "damaged",
    ),
    "report, no database": (sparse, "no database"),
    "decision, large": (text(lambda: TOML + EXAMPLE * 5000), "^5006$"),
    "policy, large": (text(large_policy), "^50000$"),
    "states, large": (rows("ball,shooter,kick,note", "{},5,a shot," + "x" * 3000, 20_000), "^20000$"),
    "shots, large": (
        rows("id,distance_m,offset_m,body_part,zone_side,zone_height", "{},9,1,head,left,low", 20_000),
        "^20000$",
    ),
    "people, large": (rows("id,zone,age,role,household_income,vehicles", "{},1,70,retired,900,0", 20_000), "^20000$"),
    "personas, large": (rows("name,age,traits,background,lifestyle", "Odo {},30,gruff,,", 20_000), "^20000$"),
    "save, large": (text(lambda: json.dumps(dict.fromkeys(range(120), SAID))), "^120$"),
    "matrix, large": (text(large_matrix), "^40000$"),
    "report, large": (
        recording("notes", lambda: zlib.compress(msgpack.encode({"frames": [FRAME] * 216_000}))),
        "^216000$",
    ),
}


def read_all(path):
    """In the child. A line a case, so that those before a crash still count."""
    room = psutil.Process().memory_info().vms + MORE_MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (room, room))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))
    for case, (write, _) in CASES.items():
        write(path)
        try:
            outcome = READERS[case.partition(",")[0]](path)
        except (tm.TickmindError, click.ClickException) as error:
            outcome = error
        print(json.dumps([case, str(outcome)]), flush=True)
        path.unlink()


@pytest.fixture(scope="module")
def child(tmp_path_factory):
    command = [sys.executable, __file__, tmp_path_factory.mktemp("limits") / "tickmind.json"]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce a cap on address space")
@pytest.mark.parametrize("case", CASES)
def test_file_is_read_or_refused_within_the_caps(child, case):
    outcomes = dict(map(json.loads, child.stdout.splitlines()))
    assert case in outcomes, f"the child ended with {child.returncode}: {child.stderr[-2000:]}"
    assert re.search(CASES[case][1], outcomes[case])


if __name__ == "__main__":
    read_all(Path(sys.argv[1]))
