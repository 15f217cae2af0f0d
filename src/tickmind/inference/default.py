"""The default model: the best that fits this machine's memory."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

from tickmind.errors import TickmindError
from tickmind.inference.local_model import DEFAULT_MODEL, MODEL_MEMORY, LocalModel, ReducedModel

log = logging.getLogger("tickmind")

_PEAK_BYTES = {
    (DEFAULT_MODEL, "int8"): 4.0e9,
    ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "int8"): 2.3e9,
    ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "int4"): 1.6e9,
    ("HuggingFaceTB/SmolLM2-360M-Instruct", "int8"): 0.7e9,
}
"""Best first. The 135M model is left out, since it decides at chance."""


class Default(NamedTuple):
    model: LocalModel
    reason: str


def default_model(model_memory: float = MODEL_MEMORY) -> Default:
    """By total memory, not by what is free now: a machine must always get the same model, or its store is cold."""
    import psutil

    budget = min(model_memory, psutil.virtual_memory().total / 2)
    within = f"{budget / 1e9:.1f} GB, the lesser of model_memory and half of this machine's memory"
    if path := os.environ.get("TICKMIND_MATRIX"):
        from tickmind.inference.matrix import best_here

        try:
            if best := best_here(Path(path), budget):
                return Default(best, f"it is this machine's best entry in {path} within {within}")
        except TickmindError as error:
            log.warning("TICKMIND_MATRIX is ignored: %s", error)
    for place, ((name, precision), peak) in enumerate(_PEAK_BYTES.items()):
        model = (ReducedModel if place else LocalModel)(name, precision=precision)
        if peak <= budget:
            return Default(model, f"it is the best that fits in {within}")
    return Default(model, f"it is the smallest, and none fits in {within}")
