"""An accelerator's first trial, on a tiny graph, before gigabytes are spent on it."""

import json
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tickmind.convert.shape import Shape
from tickmind.convert.tree import Tree
from tickmind.errors import ModelError
from tickmind.inference.backends import Accelerator
from tickmind.inference.local.backends.onnx_network import StandardNetwork
from tickmind.inference.local.backends.providers import CPU_PROVIDER
from tickmind.inference.local.network import Feed, Logits, squared_error

_MOST_ERROR = 0.1  # two good roundings of a small model to 4 bits differ by 0.02, and nonsense by 1
_LENGTHS = 12, 5, 1
"""As in a game: a prompt with no past, a request below it, and one token of a reply."""
_COSTLY = "MatMul", "Gemm", "DequantizeLinear"
"""Parts of the names of the operators that work on whole matrices, fused or not."""


def tiny_trial(accelerator: Accelerator, precision: str) -> float:
    """The share of the work that it leaves to the CPU. Raises if it cannot run the graph, or computes wrongly."""
    from tickmind.convert.tiny import write_tiny  # imports onnx, which a start with no trial is spared

    with TemporaryDirectory(prefix="tickmind-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        shape = write_tiny(folder, precision)
        truth, all_work = _run(folder, shape, None)
        try:
            logits, cpu_work = _run(folder, shape, accelerator)
        except Exception as error:
            # The frames hold the session, and Windows cannot delete the files that it has open.
            traceback.clear_frames(error.__traceback__)
            raise
    check_scores(logits, truth)
    return cpu_work / all_work


def check_scores(logits: Logits, truth: Logits) -> None:
    if (error := squared_error(logits, truth)) > _MOST_ERROR:
        raise ModelError(f"its scores are wrong, with an error of {error:.2g}")


def _run(folder: Path, shape: Shape, accelerator: Accelerator | None) -> tuple[Logits, int]:
    """The logits of each pass's last token, and how many costly operators ran on the CPU."""
    network = StandardNetwork(folder, shape, 1, accelerator, profiled=True)
    past, rows = network.memory(1, 0), []
    for length in _LENGTHS:
        tree, past_tokens = Tree(), past.shape[3]
        path = tree.add(range(past_tokens, past_tokens + length))
        ((logits, new),) = network.run(past, [Feed(tree, path[-1:], [0], past_tokens)], keep=True)
        past = np.concatenate((past, new), axis=3)
        rows.append(logits)
    events = [event.get("args", {}) for event in json.loads(network.end_profiling().read_bytes())]
    on_cpu = [event["op_name"] for event in events if event.get("provider") == CPU_PROVIDER]
    return np.concatenate(rows), sum(any(part in operator for part in _COSTLY) for operator in on_cpu)
