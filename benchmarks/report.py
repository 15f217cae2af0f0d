"""How every benchmark prints: the hardware, then a Markdown table with each figure beside its target."""

import argparse
import operator
import platform
from pathlib import Path

from tickmind.inference.matrix import this_hardware

DATA = Path(__file__).parents[2] / "shared" / "data"
MEDIUM_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def hardware(header=("", "Measured", "Target")) -> None:
    print(f"{this_hardware()}, Python {platform.python_version()}\n")
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)


def figure(name: str, value: float, unit: str = "", *, most: float | None = None, least: float | None = None) -> None:
    results = [
        f"{words} {_rounded(limit)}{'' if holds(value, limit) else ': **missed**'}"
        for words, holds, limit in (("at most", operator.le, most), ("at least", operator.ge, least))
        if limit is not None
    ]
    print(f"| {name:64} | {_rounded(value):>9} {unit.replace('us', 'µs'):4} | {', '.join(results)} |", flush=True)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def run_parts(parts: dict, description: str) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default all")
    chosen = parser.parse_args().parts or parts
    hardware()
    for part in chosen:
        parts[part]()
