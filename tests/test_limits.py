"""Each reader of users' files, in a child process whose memory and CPU time are capped."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

import click
import psutil
import pytest
from msgspec import msgpack

import tickmind as tm
from cases import ROOT, keeper, wide
from tickmind.cli.city import read_people
from tickmind.cli.demo import read_chances
from tickmind.cli.states import read_states
from tickmind.cli.talk import _read_save, read_personas
from tickmind.convert.checkpoint import read_settings
from tickmind.convert.manifest import read_manifest
from tickmind.inference.matrix import read_matrix
from tickmind.policy.file import Baked
from tickmind.report.run import read_run

resource = pytest.importorskip("resource")

MORE_MEMORY_BYTES, CPU_S = 1_000_000_000, 120
SAMPLES = ROOT / "tests" / "samples"
TOML = (SAMPLES / "decision-1.toml").read_text()
READERS = {
    "decision": lambda path: len(tm.Decision.load(path).examples),
    "policy": lambda path: len(tm.Policy.load(path)._table),
    "states": lambda path: len(read_states(path, keeper())),
    "shots": lambda path: len(read_chances(path)),
    "people": lambda path: len(read_people(path, None)["id"]),
    "personas": lambda path: len(read_personas(path)),
    "save": lambda path: len(_read_save(path)),
    "matrix": lambda path: len(read_matrix(path)),
    "manifest": lambda path: read_manifest(path.parent),
    "config": lambda path: len(read_settings(path.parent, path.name)),
    "report": lambda path: len(read_run(path).frames),
    "replay": lambda path: tm.Mind(replay=path).close(),
}
MEGABYTES = {"decision": 4, "policy": 256, "save": 64, "matrix": 16, "manifest": 16, "config": 200}
MEGABYTES |= dict.fromkeys(["states", "shots", "people", "personas"], 64)


def sparse(path):
    """Larger than the cap, so a reader that takes it whole fails."""
    with path.open("wb") as file:
        file.truncate(2 * MORE_MEMORY_BYTES)


def text(make):
    return lambda path: path.write_text(make())


def rows(header, row, count):
    return text(lambda: "\n".join([header, *map(row.format, range(count))]))


def recording(table, make):
    def write(path):
        with closing(sqlite3.connect(shutil.copyfile(SAMPLES / "recording-1.db", path))) as sql, sql:
            sql.execute(f"DELETE FROM {table}")
            sql.execute(f"INSERT INTO {table} VALUES (?)", [make()])

    return write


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
CASES = {
    # The reader, what is odd about the file: how it is written, and the message or the count of what was read.
    **{f"{reader}, too large": (sparse, f"limit of {most} MB") for reader, most in MEGABYTES.items()},
    **{f"{reader}, nested": (DEEP_JSON, "nested too deeply") for reader in ("policy", "save", "matrix", "manifest")},
    "config, nested": (DEEP_JSON, "damaged"),
    "decision, nested": (text(lambda: "a = " + "[" * 1_000_000), "nested|TOML"),
    "decision, dotted": (text(lambda: "a." * 1_000_000 + "a = 1"), "nested too deeply"),
    "states, one long value": (text(lambda: "ball,shooter,kick\n" + "1" * 10_000_000), "line 2: .*limit"),
    "report, bomb": (recording("notes", bomb), "limit of 256 MB"),
    "replay, bomb": (recording("calls", bomb), "limit of 256 MB"),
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
