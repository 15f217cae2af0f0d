"""The performance matrix of the three SmolLM2 sizes on both runtimes, on two threads."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from report import MEDIUM_MODEL, hardware
from tickmind.inference.matrix import read_matrix

SMALLER = [MEDIUM_MODEL.replace("1.7B", size) for size in ("135M", "360M")]
HEADER = (
    "Model",
    "Back end",
    "Precision",
    "p50, ms",
    "p99, ms",
    "Decisions/s",
    "Tokens/s",
    "Load, s",
    "Peak, GB",
    "Quality",
)


def measure(file):
    for names, precision in ([*SMALLER, MEDIUM_MODEL], "int8"), ([MEDIUM_MODEL], "int4"):
        options = [f"--model={name}" for name in names] + [
            f"--precision={precision}",
            "--threads=2",
            f"--output={file}",
        ]
        subprocess.run([sys.executable, "-m", "tickmind", "matrix", *options], check=True, stdout=subprocess.DEVNULL)
    return file


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="show this matrix, and measure nothing")
    with tempfile.TemporaryDirectory() as folder:
        entries = read_matrix(parser.parse_args().file or measure(Path(folder, "matrix.json")))
    hardware(HEADER)
    for e in sorted(entries, key=lambda e: ("1.7B" in e.model, e.model, e.backend, e.precision != "int8")):
        figures = e.decisions_per_s, e.tokens_per_s, e.load_s, e.peak_memory_bytes / 1e9
        cells = e.model.split("-")[1], e.backend, e.precision, f"{e.p50_ms:,.0f}", f"{e.p99_ms:,.0f}"
        print("|", " | ".join([*cells, *(f"{each:.3g}" for each in figures), f"{e.quality:.1%}"]), "|")
