"""A checkpoint as mlx-lm loads it."""

import json
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from tickmind.convert.blocks import BLOCK, pack
from tickmind.convert.checkpoint import read_settings
from tickmind.convert.weights import ExportWeights


def write(weights: ExportWeights, folder: Path, layer_done: Callable[[], object]) -> None:
    """A file for each layer, so that no more than that is in memory."""
    shape = weights.checkpoint.shape
    parts = [list(names) for _, names in groupby(shape.tensors(), lambda name: name.split(".")[:3])]
    files: dict[str, str] = {}
    for number, names in enumerate(parts, 1):
        tensors = {key: tensor for name in names for key, tensor in _stored(weights, name).items()}
        file = f"model-{number:05}-of-{len(parts):05}.safetensors"
        (folder / file).write_bytes(save(tensors, {"format": "mlx"}))  # `save_file` lets only the owner read it
        files |= dict.fromkeys(tensors, file)
        if len(names) > 1:
            layer_done()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}, indent=1))
    config = read_settings(weights.checkpoint.folder, "config.json")
    config |= {"rope_theta": shape.rope_theta, "head_dim": shape.head_size, "tie_word_embeddings": shape.tied}
    if shape.rope_divisors:
        config["rope_scaling"] = config.get("rope_parameters") or config["rope_scaling"]
    if weights.layer_bits <= 8:
        tables = {"model.embed_tokens", shape.head.removesuffix(".weight")}
        config["quantization"] = {"group_size": BLOCK, "bits": weights.layer_bits} | {
            name: {"group_size": BLOCK, "bits": weights.table_bits} for name in sorted(tables)
        }
    (folder / "config.json").write_text(json.dumps(config, indent=1))


def _stored(weights: ExportWeights, name: str) -> dict[str, NDArray[Any]]:
    tensor, bits = weights.checkpoint.tensor(name), weights.bits(name)
    if tensor.ndim == 1 or bits > 8:
        return {name: tensor.astype(np.float32 if bits == 32 else np.float16)}
    (levels, scales), stem = weights.blocks(name), name.removesuffix(".weight")
    words = (pack(levels) if bits == 4 else levels).reshape(len(levels), -1).view("<u4")
    return {name: words, f"{stem}.scales": scales, f"{stem}.biases": scales * np.float16(-(2 ** (bits - 1)))}
