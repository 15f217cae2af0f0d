"""A checkpoint in llama.cpp's format: F32, F16, Q8_0 or Q4_0."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from tickmind.convert.blocks import BLOCK
from tickmind.convert.checkpoint import Checkpoint, read_settings
from tickmind.convert.files import GGUF_FILE
from tickmind.convert.shape import Shape
from tickmind.convert.weights import ExportWeights
from tickmind.errors import ModelError

_Type, _File = gguf.GGMLQuantizationType, gguf.LlamaFileType
_TYPES = {32: _Type.F32, 16: _Type.F16, 8: _Type.Q8_0, 4: _Type.Q4_0}
_FILE_TYPES = {32: _File.ALL_F32, 16: _File.MOSTLY_F16, 8: _File.MOSTLY_Q8_0, 4: _File.MOSTLY_Q4_0}
_SPLITTINGS = {r"\\p{N}{1,3}|": "llama-bpe", r"\\p{N}|": "qwen2", '"individual_digits": true': "smollm"}
"""llama.cpp knows the ways of cutting a text into words by name. These marks tell them apart in tokenizer.json."""


def write(weights: ExportWeights, folder: Path, layer_done: Callable[[], object]) -> None:
    shape = weights.checkpoint.shape
    if shape.architecture == "smollm3" and shape.unrotated != tuple(range(3, shape.layers, 4)):
        raise ModelError("llama.cpp runs SmolLM3 only with no rotary positions in every fourth layer")
    writer = gguf.GGUFWriter(folder / GGUF_FILE, shape.architecture)
    writer.add_file_type(_FILE_TYPES[weights.layer_bits])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_shape(writer, shape)
    _add_tokenizer(writer, weights.checkpoint)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[shape.architecture.upper()], shape.layers)
    for name, sizes in shape.tensors().items():
        kind = _TYPES[weights.bits(name) if len(sizes) == 2 else 32]
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        theirs, size_bytes = names.get_name(name, (".weight", ".bias")), int(np.prod(sizes)) // block * block_bytes
        writer.add_tensor_info(str(theirs), sizes, np.dtype(np.float32), size_bytes, kind)
    if shape.rope_divisors:
        divisors = np.array(shape.rope_divisors, np.float32)
        writer.add_tensor_info("rope_freqs.weight", divisors.shape, divisors.dtype, divisors.nbytes)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, sizes in shape.tensors().items():
            writer.write_tensor_data(_matrix(weights, name) if len(sizes) == 2 else weights.checkpoint.tensor(name))
            if name.endswith("up_proj.weight"):
                layer_done()
        if shape.rope_divisors:
            writer.write_tensor_data(divisors)
    finally:
        writer.close()


def _matrix(weights: ExportWeights, name: str) -> NDArray[Any]:
    shape, bits = weights.checkpoint.shape, weights.bits(name)
    rows: NDArray[Any]
    if bits > 8:
        rows = weights.checkpoint.tensor(name).astype(np.float32 if bits == 32 else np.float16)
    else:
        levels, scales = weights.blocks(name)
        stored = levels ^ 128 if bits == 8 else levels[..., : BLOCK // 2] | levels[..., BLOCK // 2 :] << 4
        rows = np.concatenate((scales[..., None].view(np.uint8), stored), -1).reshape(len(levels), -1)
    if shape.architecture in ("llama", "smollm3") and ("q_proj" in name or "k_proj" in name):
        # For these architectures llama.cpp rotates neighbours, where the checkpoint pairs the halves of a head.
        rows = rows.reshape(-1, 2, shape.head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
    return rows


def _add_shape(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_block_count(shape.layers)
    writer.add_context_length(shape.context_tokens)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.inner_width)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_key_length(shape.head_size)
    writer.add_value_length(shape.head_size)
    writer.add_rope_dimension_count(shape.head_size)
    writer.add_rope_freq_base(shape.rope_theta)
    writer.add_layer_norm_rms_eps(shape.norm_epsilon)


def _add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    tokenizer = read_settings(checkpoint.folder, "tokenizer.json")
    splitting = json.dumps(tokenizer.get("pre_tokenizer"))
    known = next((name for mark, name in _SPLITTINGS.items() if mark in splitting), None)
    if "ByteLevel" not in splitting or not known:
        raise ModelError("its tokenizer is not that of Llama 3, Qwen or SmolLM; use llama.cpp's own converter")
    kinds = gguf.TokenType
    tokens = {number: (f"[PAD{number}]", kinds.UNUSED) for number in range(checkpoint.shape.vocabulary)}
    tokens |= {number: (text, kinds.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"], kinds.CONTROL if added["special"] else kinds.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(known)
    writer.add_token_list([text for text, _ in tokens.values()])
    writer.add_token_types([kind for _, kind in tokens.values()])
    gguf.SpecialVocab(checkpoint.folder, load_merges=True, n_vocab=len(tokens)).add_to_gguf(writer, quiet=True)
