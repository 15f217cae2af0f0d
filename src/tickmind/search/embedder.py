"""The meaning of a text as a vector, from a small model on ONNX Runtime."""

import contextlib
import sqlite3
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
import xxhash
from numpy.typing import NDArray
from tokenizers import Tokenizer

from tickmind.convert.hub import fetch_file
from tickmind.files import cache_folder

Vectors = NDArray[np.float32]

_FILES = "onnx/model_quantized.onnx", "tokenizer.json"
_MAX_TOKENS = 256
_MAX_KEPT = 500_000


class Embedder:
    def __init__(self, name: str, *, may_download: bool) -> None:
        """`name` is a hub id or a folder. Raises `FileNotFoundError` for what it may not download."""
        is_folder = Path(name).is_dir()
        graph, tokenizer = (
            Path(name, file) if is_folder else fetch_file(name, file, may_download=may_download) for file in _FILES
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        content = graph.read_bytes()
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_str(tokenizer.read_text("utf-8"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._seed = xxhash.xxh3_64_intdigest(content)
        self.embed = lru_cache(64)(self._embed)
        self.size = len(self.embed("."))

    def knows(self, text: str) -> bool:
        """It knows only Latin letters, and finds all texts in another script alike."""
        letters = [letter for letter in text if letter.isalpha()]
        return 2 * sum(letter < "\u0250" for letter in letters) >= len(letters)

    def _embed(self, text: str) -> Vectors:
        """One at a time, because a batch would change the rounding."""
        tokens = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        states = self._session.run(None, {each.name: given[each.name] for each in self._session.get_inputs()})[0]
        mean = states[0].mean(axis=0)
        return np.asarray((mean / np.linalg.norm(mean)).astype(np.float16), np.float32)

    def embed_and_keep(self, texts: Sequence[str]) -> list[Vectors]:
        """With a file in the cache folder, so that an edit of the lore costs only its new passages."""
        keys = [xxhash.xxh3_128_digest(text.encode(), self._seed) for text in texts]
        with contextlib.suppress(OSError, sqlite3.Error), contextlib.closing(_connect()) as sql:
            query = f"SELECT key, vector FROM vectors WHERE key IN ({', '.join('?' * len(keys))})"
            kept = {key: vector for key, vector in sql.execute(query, keys) if len(vector) == 2 * self.size}
            pairs = zip(keys, texts, strict=True)
            if new := {key: self.embed(text).astype("<f2").tobytes() for key, text in pairs if key not in kept}:
                with sql:
                    sql.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", new.items())
                    sql.execute("DELETE FROM vectors WHERE rowid <= last_insert_rowid() - ?", [_MAX_KEPT])
            return [np.frombuffer(new.get(key) or kept[key], "<f2").astype(np.float32) for key in keys]
        return list(map(self.embed, texts))


def _connect() -> sqlite3.Connection:
    cache_folder().mkdir(parents=True, exist_ok=True)
    sql = sqlite3.connect(cache_folder() / "lore-v1.db", timeout=1)
    sql.execute("PRAGMA synchronous = OFF")
    sql.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
    return sql
