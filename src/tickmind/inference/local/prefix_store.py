"""The keys and values of personas and worked examples, on disk. What is missing or damaged is computed again."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from tickmind.files import whole_file
from tickmind.inference.local.network import Memory

VERSION = 1
MAX_BYTES = 4_000_000_000


class PrefixStore:
    def __init__(self, folder: Path, model: str) -> None:
        """`model` changes whenever the weights do."""
        self._folder, self._model = folder, model

    def get(self, tokens: Sequence[int]) -> Memory | None:
        with contextlib.suppress(OSError, SafetensorError), safe_open(path := self._path(tokens), "np") as file:
            memory: Memory = file.get_tensor("memory")
            if (file.metadata() or {}).get("checksum") == xxhash.xxh3_128_hexdigest(memory.data):
                with contextlib.suppress(OSError):
                    path.touch()
                return memory
        return None

    def put(self, tokens: Sequence[int], memory: Memory) -> None:
        """Deletes the least recently used files once the folder is over its limit."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with whole_file(self._path(tokens)) as partial:
            save_file({"memory": memory}, partial, {"checksum": xxhash.xxh3_128_hexdigest(memory.data)})
        total = 0
        for path in sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime):
            total += path.stat().st_size
            if total > MAX_BYTES:
                path.unlink(missing_ok=True)

    def _path(self, tokens: Sequence[int]) -> Path:
        key = xxhash.xxh3_128_hexdigest(self._model.encode() + np.array(tokens, "<i8").tobytes())
        return self._folder / f"v{VERSION}-{key}.safetensors"
