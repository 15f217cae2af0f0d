"""A BERT sentence embedder in llama.cpp's format, with mean pooling."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from tickmind.convert.checkpoint import read_settings

FILES = "config.json", "tokenizer.json", "model.safetensors"

_Type = gguf.GGMLQuantizationType
_TABLE = "embeddings.word_embeddings.weight"


def write_embedder(checkpoint: Path, path: Path) -> None:
    config = read_settings(checkpoint, "config.json")
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])
    tokenizer, tensors = read_settings(checkpoint, "tokenizer.json"), load_file(checkpoint / "model.safetensors")
    rows = {piece: row for piece, row in tokenizer["model"]["vocab"].items() if _is_used(piece)}
    tensors[_TABLE] = tensors[_TABLE][list(rows.values())]
    _add_tokenizer(writer, list(rows), {added["content"] for added in tokenizer["added_tokens"]})
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, tensor in sorted(tensors.items()):
        if not name.startswith(("pooler.", "embeddings.position_ids")):
            kind = _type_of(name, tensor)
            theirs = str(names.get_name(name, (".weight", ".bias")))
            writer.add_tensor(theirs, gguf.quantize(tensor.astype(np.float32), kind), raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _is_used(piece: str) -> bool:
    """Texts in other scripts than Latin are searched by their words."""
    return not piece.startswith("[unused") and max(piece) < "\u0250"


def _type_of(name: str, tensor: NDArray[Any]) -> gguf.GGMLQuantizationType:
    """The layer that narrows each block's wide activations again keeps one bit more."""
    if tensor.ndim == 1 or "token_type" in name:
        return _Type.F32
    if "position" in name:
        return _Type.Q8_0
    return _Type.Q5_0 if name.endswith("output.dense.weight") and "attention" not in name else _Type.Q4_0


def _add_tokenizer(writer: gguf.GGUFWriter, pieces: list[str], special: set[str]) -> None:
    writer.add_tokenizer_model("bert")
    writer.add_token_list([piece if piece in special else _mark_start(piece) for piece in pieces])
    writer.add_token_types([gguf.TokenType.CONTROL if piece in special else gguf.TokenType.NORMAL for piece in pieces])
    writer.add_bos_token_id(pieces.index("[CLS]"))
    writer.add_eos_token_id(pieces.index("[SEP]"))
    writer.add_sep_token_id(pieces.index("[SEP]"))
    writer.add_unk_token_id(pieces.index("[UNK]"))
    writer.add_mask_token_id(pieces.index("[MASK]"))


def _mark_start(piece: str) -> str:
    """WordPiece marks the pieces that go on with a word, and llama.cpp marks those that start one."""
    return piece[2:] if piece.startswith("##") else f"\u2581{piece}"
