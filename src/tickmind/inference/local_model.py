"""The description of the embedded model. The worker builds the model itself."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tickmind.convert.files import MANIFEST_FILE, PRECISIONS, stamp
from tickmind.decision import checks
from tickmind.inference import wording
from tickmind.inference.backends import AUTO, BACKENDS
from tickmind.inference.identity import SAMPLE_QUERY, SAMPLE_SPEC, Identity, digest

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
MODEL_MEMORY = 4e9
LOOKUP = "lookup"
_SCORING_VERSION = 1  # answers in a store are filed under it, so raise it when the scorer changes


@dataclass(frozen=True, slots=True, init=False)
class LocalModel:
    """A hub id, a folder or a .gguf file, run on this machine. `threads=None` takes half the physical cores."""

    name: str
    threads: int | None
    precision: str
    backend: str
    talk_memory: float
    """Bytes for the keys and values of all conversations."""
    draft: str | None
    """What guesses ahead in dialogue: "lookup" in the conversation itself, a smaller model, or nothing."""
    on_device: ClassVar[bool] = True

    def __init__(
        self,
        name: str | os.PathLike[str],
        *,
        threads: int | None = None,
        precision: str = "int8",
        backend: str = AUTO,
        talk_memory: float = 1e9,
        draft: str | os.PathLike[str] | None = None,
    ) -> None:
        name = _name(name, "a model's name")
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "threads", None if threads is None else checks.count(threads, "threads", 1, 1024))
        object.__setattr__(self, "precision", checks.one_of(precision, "precision", PRECISIONS))
        object.__setattr__(self, "backend", checks.one_of(backend, "backend", BACKENDS))
        object.__setattr__(self, "talk_memory", checks.number(talk_memory, "talk_memory", 0, 1e13))
        object.__setattr__(self, "draft", None if draft is None else _name(draft, "draft"))

    def _threads(self) -> int:
        import psutil

        return self.threads or max((psutil.cpu_count(logical=False) or 2) // 2, 1)

    def _identity(self) -> Identity:
        """Reads the disk. A folder or a file is another model once it changes; a converted one may move."""
        path = Path(self.name).expanduser()
        source = f"{path.resolve()} {stamp(path)}" if path.exists() else self.name
        with suppress(OSError), (path / MANIFEST_FILE).open("rb") as manifest:
            source = hashlib.file_digest(manifest, "sha256").hexdigest()
        words = wording.SYSTEM, wording.task(SAMPLE_SPEC), wording.reply(SAMPLE_QUERY.situation), wording.ending("go")
        return Identity(f"local {source} {self.precision} {_SCORING_VERSION}", digest(*words))


class ReducedModel(LocalModel):
    """What the default becomes on a machine that is short of memory."""

    __slots__ = ()


def _name(given: object, field: str) -> str:
    return checks.text(os.fspath(given) if isinstance(given, os.PathLike) else given, field)
