"""Which of a graph's operators a runtime lacks, by its makers' lists."""

import tomllib
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Literal

import msgspec

from tickmind.convert.files import GRAPH_FILE


class Target(msgspec.Struct, frozen=True):
    lacking: Literal["refuses", "sends to the CPU"]
    """What it does with an operator that it lacks."""
    newest_opset: int
    operators: frozenset[str]


TARGETS = msgspec.convert(tomllib.loads(files(__package__).joinpath("operators.toml").read_text()), dict[str, Target])


def faults(folder: Path, name: str) -> list[str]:
    import onnx

    model, target = onnx.load_model_from_string((folder / GRAPH_FILE).read_bytes()), TARGETS[name]
    opset = next(each.version for each in model.opset_import if not each.domain)
    used = Counter(f"{node.domain}.{node.op_type}".lstrip(".") for node in model.graph.node)
    found = [f"{name} reads opsets up to {target.newest_opset}, not {opset}"] if opset > target.newest_opset else []
    if lacking := [f"{kind} ({count})" for kind, count in sorted(used.items()) if kind not in target.operators]:
        found.append(f"{name} {target.lacking} {', '.join(lacking)}")
    return found
