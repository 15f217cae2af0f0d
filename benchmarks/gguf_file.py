"""A checkpoint in llama.cpp's format, for the baseline and for tests against llama-server."""

import json
from pathlib import Path

import gguf

from tickmind.convert.built import cache_folder
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.source import fetch


def q8_file(name: str) -> Path:
    """A SmolLM2 checkpoint as GGUF, written once."""
    path = cache_folder() / "benchmarks" / f"{Path(name).name}-q8_0.gguf"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = Checkpoint(fetch(name, lambda *_: None))
    shape, config = checkpoint.shape, json.loads((checkpoint.folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(path.with_suffix(".partial"), "llama")
    writer.add_block_count(shape.layers)
    writer.add_context_length(shape.context_tokens)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(shape.norm_epsilon)
    writer.add_rope_freq_base(shape.rope_theta)
    vocabulary = json.loads((checkpoint.folder / "tokenizer.json").read_bytes())["model"]["vocab"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    gguf.SpecialVocab(checkpoint.folder, load_merges=True).add_to_gguf(writer, quiet=True)
    names, q8 = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.layers), gguf.GGMLQuantizationType.Q8_0
    for source in checkpoint._files:
        tensor, target = checkpoint.tensor(source), names.get_name(source, try_suffixes=(".weight",))
        if "q_proj" in source or "k_proj" in source:  # llama.cpp rotates neighbours, where the checkpoint has halves
            tensor = tensor.reshape(-1, 2, shape.head_size // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        if tensor.ndim == 1:
            writer.add_tensor(target, tensor)
        else:
            writer.add_tensor(target, gguf.quants.quantize(tensor, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path.with_suffix(".partial").rename(path)
