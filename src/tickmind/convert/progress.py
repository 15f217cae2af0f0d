"""Progress, drawn on a terminal if there is one and always told to a watcher."""

import io
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

Watcher = Callable[[str, float], None]
"""Takes the stage, and how much of it is done, from 0 to 1."""

_Tqdm = tqdm[Any] if TYPE_CHECKING else tqdm


class _Nowhere(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


class Bar(_Tqdm):  # type: ignore[misc,valid-type]
    """With no watcher it is silent."""

    def __init__(self, *, watch: Watcher | None, stage: str, **options: Any) -> None:
        self._watch, self._stage = watch, stage
        file = sys.stderr if watch and sys.stderr and sys.stderr.isatty() else _Nowhere()
        options.pop("name", None)  # the hub's own addition to tqdm
        super().__init__(**options | {"desc": f"tickmind: {stage} the model", "file": file, "disable": False})

    def display(self, *args: Any, **options: Any) -> None:
        if self._watch:
            self._watch(self._stage, min(self.n / self.total, 1.0) if self.total else 0.0)
        super().display(*args, **options)
