"""The Unreal plugin's core, built with g++ -O2: a warm decide, with the setting of its state.

Each figure is processor time, the median of seven rounds over 100,000 random states. It needs g++ and RapidJSON.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np

from report import figure, run_parts
from tickmind.baking import blank_policy

ROOT = Path(__file__).parents[1]
UNREAL = ROOT / "clients" / "unreal"
MODULE = UNREAL / "Tickmind" / "Source" / "Tickmind"


def build(path):
    compiler = shutil.which("g++") or sys.exit("g++ is not on the PATH")
    # File by file, as Unreal builds it. One translation unit would inline more than a game gets.
    sources = [*(MODULE / "Private" / "Core").glob("*.cpp"), UNREAL / "tests" / "benchmark.cpp"]
    flags = ["-std=c++17", "-O2", "-fno-exceptions", "-fno-rtti", f"-I{MODULE / 'Public'}"]
    subprocess.run([compiler, *flags, *sources, "-o", path], check=True)
    print(subprocess.check_output([compiler, "--version"], text=True).splitlines()[0])


def policies():
    """Each with its name, and where its answers come from."""
    sys.path.append(str(ROOT / "tests"))
    from cases import field

    yield "the keeper's 18 cells", "table", json.loads((ROOT / "examples" / "keeper.policy.json").read_bytes())
    blank = msgspec.to_builtins(blank_policy(field()))
    row = {"action": "left", "probabilities": [0.8, 0.1, 0.1]}
    yield "96,000 cells of six features", "table", blank | {"table": dict.fromkeys(range(96_000), row)}
    rng = np.random.default_rng(0)
    voter = [
        {"weights": rng.normal(0, 0.1, (outputs, inputs)).tolist(), "biases": [0.0] * outputs}
        for inputs, outputs in pairwise((10, 48, 24, 3))
    ]
    voter[-1]["biases"][0] = 9.0
    student = {"voters": [voter], "params": [], "sure": 0.9, "ranks": True}
    yield "six features, layers of 48 and 24", "student", blank | {"student": student}


def decide():
    with tempfile.TemporaryDirectory() as folder:
        program, file = Path(folder) / "benchmark", Path(folder) / "policy.json"
        build(program)
        for name, source, policy in policies():
            file.write_text(json.dumps(policy))
            took_us = float(subprocess.check_output([program, file, source]))
            figure(f"decide from the {source}: {name}", took_us, "µs", most=1 if source == "table" else 10)


if __name__ == "__main__":
    run_parts({"decide": decide}, __doc__)
