"""native/tests, built with each sanitizer. The builds are kept beside the cached dependencies."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cases import ROOT
from clients.engines import need
from native.agreement_cases import all_cases
from native.test_protocol import GUARD, NEAR, SELL
from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.package.cache import digest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the presets are for Linux")]
only_in_full = pytest.mark.skipif("TICKMIND_FULL" not in os.environ, reason="it takes minutes; set TICKMIND_FULL")

NATIVE = ROOT / "native"
PARAMS = {"force": {"low": 0, "high": 1, "levels": ["soft", "hard"]}}
RULES = [{"never": "flee", "when": {"distance": {"from": 2}, "hurt": [False]}}]
SESSION = [
    {"type": "define", "definition": GUARD | {"params": PARAMS, "rules": RULES, "ttl": 1}},
    {"type": "decide", "id": "1", "decision": "decision", "questions": [{"state": NEAR, "allowed": ["flee"]}]},
    {"type": "ask", "id": "2", "decision": "decision", "cell": "3", "within": 1},
    {"type": "report", "decision": "decision", "misses": ["1"], "sample": [{"cell": "2", "allowed": ["wait"]}]},
    {"type": "prepare", "decision": "decision", "max_cells": 5},
    {"type": "define", "toml": (ROOT / "examples" / "hound.toml").read_text("utf-8")},
    {"type": "talk", "talk": "t", "persona": "Mara", "window": 64, "lines": ["No."], "lore": ["A mill."]},
    {"type": "say", "id": "3", "talk": "t", "text": "Hello.", "actions": {"sell": SELL}, "stop": ["."]},
    {"type": "note", "talk": "t", "text": "It rains. " * 60},
    {"type": "result", "id": "3", "text": "Sold."},
    {"type": "throttle", "level": 3},
    {"type": "tick", "dt": 2},
]


@pytest.fixture(scope="module")
def build(build_cache):
    need("g++")
    if not Path("/usr/include/doctest").exists():
        pytest.skip("doctest is not installed")
    tools = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"TICKMIND_BUILD_CACHE": str(build_cache), "PATH": tools}
    for part in "sources", "dependencies":
        line = [sys.executable, "-m", "tickmind.package", part]
        environment[f"TICKMIND_{part.upper()}"] = subprocess.check_output(line, env=environment, text=True).strip()

    def built(preset, **variables):
        folder = Path(f"{environment['TICKMIND_DEPENDENCIES']}-{preset}-{digest(str(NATIVE))}")
        for line in ["cmake", "-S", NATIVE, "--preset", preset, "-B", folder], ["cmake", "--build", folder]:
            subprocess.run(line, env=environment | variables, check=True)
        return folder

    return built


def run_tests(folder, packaged, file, **variables):
    line = [folder / "bin" / "tickmind-tests", f"--source-file=*{file}"]
    variables["TICKMIND_MODEL"] = str(packaged / "model.gguf")
    run = subprocess.run(
        line, env=os.environ | variables, capture_output=True, text=True, errors="replace", timeout=900
    )
    assert run.returncode == 0, run.stdout[:6000] + run.stderr[:6000]
    assert " 0 passed" not in run.stdout


def test_native_parts_give_pythons_results(build, packaged, checkpoint, tmp_path):
    settings = json.loads((checkpoint / "tokenizer_config.json").read_bytes())
    chat = Chat(FileTokenizer(checkpoint), {"template": settings["chat_template"]})
    (cases := tmp_path / "cases.json").write_text(json.dumps(all_cases(chat)))
    run_tests(build("address"), packaged, "agreement_test.cpp", TICKMIND_CASES=str(cases))


def test_host_has_no_leak_and_no_undefined_behaviour(build, packaged):
    run_tests(build("address"), packaged, "host_test.cpp")


def test_prefix_cache_changes_no_score(build, packaged):
    run_tests(build("address"), packaged, "network_test.cpp")


@only_in_full
def test_host_has_no_data_race(build, packaged):
    suppressions = NATIVE / "cmake" / "thread-sanitizer.supp"
    run_tests(build("thread"), packaged, "host_test.cpp", TSAN_OPTIONS=f"suppressions={suppressions}")


@only_in_full
def test_message_reader_survives_fuzzing(build, tmp_path):
    folder = build("fuzz", CC=need("clang"), CXX=need("clang++"))
    lines = list(map(json.dumps, SESSION))
    for number, seed in enumerate([*lines, "\n".join(lines[:5]), "\n".join(lines[6:])]):
        (tmp_path / str(number)).write_text(seed)
    line = [folder / "bin" / "fuzz-messages", "-max_total_time=60", "-seed=1", tmp_path]
    run = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stderr[-6000:]
