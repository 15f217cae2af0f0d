"""The standard graph of a tiny model with random weights, on which an accelerator is tried."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from tickmind.convert import standard_graph
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.shape import Shape, read_shape
from tickmind.convert.weights import ExportWeights

_CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "vocab_size": 256,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
}


def write_tiny(folder: Path, precision: str) -> Shape:
    """Writes the checkpoint, and its graph beside it. They take under 5 MB."""
    shape, rng = read_shape(_CONFIG), np.random.default_rng(0)
    tensors = {}
    for name, sizes in shape.tensors().items():
        # Gains near 1, and matrices that keep the size of their input, as in a trained model.
        mean = 1.0 if len(sizes) == 1 else 0.0
        tensors[name] = rng.normal(mean, sizes[-1] ** -0.5, sizes).astype(np.float32)
    (folder / "config.json").write_text(json.dumps(_CONFIG), "utf-8")
    (folder / "model.safetensors").write_bytes(save(tensors))
    standard_graph.write(ExportWeights(Checkpoint(folder), precision), folder, lambda: None)
    return shape
