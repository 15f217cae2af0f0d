"""Whether signed 8-bit weights suit this CPU."""

import platform
from pathlib import Path

import numpy as np
import onnxruntime

PROBE_FILE = "probe.onnx"
"""An 8-bit graph has it beside it, so that asking needs no import of onnx, which takes a second."""
WIDTH, WEIGHT = 64, 127
_X86 = "x86_64", "amd64"


def gains_by_signs(folder: Path) -> bool:
    """Only x86 has a faster kernel for them. On Arm's dot product instructions, onnxruntime has one kernel for both."""
    return platform.machine().lower() in _X86 and (folder / PROBE_FILE).exists() and not saturates(folder)


def saturates(folder: Path) -> bool:
    """With AVX2 alone the kernel for signed weights does, and errors grow fivefold."""
    session = onnxruntime.InferenceSession((folder / PROBE_FILE).read_bytes(), providers=["CPUExecutionProvider"])
    (sums,) = session.run(None, {"x": np.full((2, WIDTH), 255, np.uint8)})
    return bool((sums != 255 * WEIGHT * WIDTH).any())
