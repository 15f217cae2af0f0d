"""A GGUF file in llama.cpp: its weights, its tokenizer and its chat template."""

import ctypes
import os
import weakref
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import llama_cpp as llama

from tickmind.errors import ModelError

_ERROR_LEVEL = 4
_PIECE_BYTES = 1024
_errors: deque[str] = deque(maxlen=3)


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _: object) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())


def llama_error(what: str) -> ModelError:
    """With what llama.cpp has said of it."""
    error = ModelError(f"llama.cpp {what} ({'; '.join(_errors)})")
    _errors.clear()
    return error


def has_gpu() -> bool:
    llama.llama_log_set(_log, None)
    llama.llama_backend_init()
    return bool(llama.llama_supports_gpu_offload())


class LlamaFile:
    """All layers go to the GPU if the build has one, unless `on_gpu` is false."""

    def __init__(self, path: Path, *, on_gpu: bool = True) -> None:
        options = llama.llama_model_default_params()
        options.n_gpu_layers = 999 if has_gpu() and on_gpu else 0
        if not (model := llama.llama_model_load_from_file(os.fsencode(path), options)):
            raise llama_error(f"cannot load {path}")
        weakref.finalize(self, llama.llama_model_free, model).atexit = False
        if llama.llama_model_is_recurrent(model) or llama.llama_model_is_hybrid(model):
            raise ModelError("it has recurrent layers, whose state cannot be shared between requests")
        self.model, self._vocabulary = model, llama.llama_model_get_vocab(model)
        self.size = int(llama.llama_vocab_n_tokens(self._vocabulary))
        self.special = {
            self._piece(token).decode(errors="replace"): token
            for token in range(self.size)
            if llama.llama_vocab_is_control(self._vocabulary, token)
        }

    def chat_settings(self) -> dict[str, str]:
        if not (template := llama.llama_model_chat_template(self.model, None)):
            raise ModelError("it has no chat template; use an instruction-tuned model")
        ends = {"bos_token": llama.llama_vocab_bos, "eos_token": llama.llama_vocab_eos}
        tokens = {name: find(self._vocabulary) for name, find in ends.items()}
        texts = {name: self._piece(token).decode() if token >= 0 else "" for name, token in tokens.items()}
        return {"template": template.decode()} | texts

    def head_size(self) -> int:
        stated = self._setting(f"{self._setting('general.architecture')}.attention.key_length")
        usual = llama.llama_model_n_embd(self.model) // llama.llama_model_n_head(self.model)
        return int(stated if stated.isdecimal() else usual)

    def encode(self, text: str) -> list[int]:
        data = text.encode()
        tokens = (llama.llama_token * (3 * len(data) + 8))()
        return list(
            tokens[: llama.llama_tokenize(self._vocabulary, data, len(data), tokens, len(tokens), False, False)]
        )

    def decode(self, tokens: Sequence[int]) -> str:
        plain = (token for token in tokens if not llama.llama_vocab_is_control(self._vocabulary, token))
        return b"".join(map(self._piece, plain)).decode(errors="replace")

    def _setting(self, key: str) -> str:
        text = ctypes.create_string_buffer(_PIECE_BYTES)
        llama.llama_model_meta_val_str(self.model, key.encode(), text, _PIECE_BYTES)
        return text.value.decode(errors="replace")

    def _piece(self, token: int) -> bytes:
        piece = ctypes.create_string_buffer(_PIECE_BYTES)
        length = llama.llama_token_to_piece(self._vocabulary, token, piece, _PIECE_BYTES, 0, True)
        return piece.raw[: max(length, 0)]
