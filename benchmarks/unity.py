"""A warm decide in the Unity package's core, on the .NET SDK's runtime. Unity's Mono and IL2CPP will differ.

The decision has six features and 96,000 cells, and the time includes setting the state. The table holds every cell, and
the student has the default shape.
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


def policies():
    sys.path.append(str(ROOT / "tests"))
    from cases import field

    rng, widths = np.random.default_rng(0), (10, 48, 24, 3)
    voter = [
        {"weights": rng.normal(0, 0.1, (outputs, inputs)).tolist(), "biases": [0.0] * outputs}
        for inputs, outputs in pairwise(widths)
    ]
    voter[-1]["biases"][0] = 9.0  # so that it is always confident
    blank = msgspec.to_builtins(blank_policy(field()))
    blank["decision"]["examples"] = []
    row = {"action": "left", "probabilities": [0.8, 0.1, 0.1]}
    return {
        "Cache": blank | {"table": dict.fromkeys(range(96_000), row)},
        "Student": blank | {"student": {"voters": [voter], "params": [], "sure": 0.9, "ranks": True}},
    }


def decide():
    dotnet = shutil.which("dotnet") or sys.exit("dotnet is not on the PATH")
    print(".NET SDK", subprocess.check_output([dotnet, "--version"], text=True).strip())
    with tempfile.TemporaryDirectory() as name:
        folder, files = Path(name), {}
        subprocess.run([sys.executable, ROOT / "clients" / "unity" / "build.py", folder], check=True)
        for source, policy in policies().items():
            files[source] = folder / f"{source}.json"
            files[source].write_text(json.dumps(policy))
        (settings := folder / "settings.json").write_text(json.dumps(files, default=str))
        results = json.loads(subprocess.check_output([dotnet, folder / "Tests.dll", "benchmark", settings]))
    for source, label, most_us in ("Cache", "table", 1), ("Student", "student", 10):
        figure(f"decide from the {label}", results[source]["us"], "µs", most=most_us)
        figure(f"decide from the {label}: allocated", results[source]["bytes"], "bytes", most=0)


if __name__ == "__main__":
    run_parts({"decide": decide}, __doc__)
