"""Writing a checkpoint in one of the formats that tickmind writes itself."""

import shutil
from functools import partial
from importlib import import_module
from pathlib import Path

from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.files import LICENCES, TOKENIZER_FILES
from tickmind.convert.manifest import VERSION, Manifest
from tickmind.convert.progress import Bar, Watcher
from tickmind.convert.source import is_folder, source_of
from tickmind.extras import need_extra

PAGED, STANDARD, GGUF, MLX = "onnx", "onnx-standard", "gguf", "mlx"
ROUNDED = "gptq"
"""What GPTQ made of the matrices. It takes minutes and serves every format, so the cache keeps it."""

WRITERS = {PAGED: "paged_graph", STANDARD: "standard_graph", GGUF: "gguf_file", MLX: "mlx_folder"}
"""Imported on use. That takes a second, which a model that is built already is spared."""


def need_writer(format: str) -> None:
    """To be asked before anything is downloaded."""
    if format == GGUF:
        need_extra("gguf", "writing GGUF", "gguf")


def describe(checkpoint: Checkpoint, name: str, format: str, precision: str) -> Manifest:
    """Refuses a tokenizer or a template that cannot be used, before minutes are spent."""
    Chat(FileTokenizer(checkpoint.folder), chat := checkpoint.chat_settings())
    source, revision = source_of(name), "" if is_folder(name) else checkpoint.folder.name
    return Manifest(
        version=VERSION if format == PAGED else 1,
        format=format,
        precision=precision,
        source=source,
        revision=revision,
        shape=checkpoint.shape,
        chat=chat,
    )


def write(checkpoint: Checkpoint, manifest: Manifest, rounded: Path | None, folder: Path, watch: Watcher) -> None:
    from tickmind.convert.gptq import write_rounded
    from tickmind.convert.weights import ExportWeights

    stage = "rounding" if manifest.format == ROUNDED else "building"
    with Bar(watch=watch, stage=stage, total=checkpoint.shape.layers, unit="layer") as bar:
        if manifest.format == ROUNDED:
            return write_rounded(checkpoint, folder, partial(bar.update, 1))
        writer = import_module(f"{__package__}.{WRITERS[manifest.format]}")
        writer.write(ExportWeights(checkpoint, manifest.precision, rounded), folder, partial(bar.update, 1))
    for pattern in (*LICENCES, *TOKENIZER_FILES * (manifest.format != GGUF)):
        for path in checkpoint.folder.glob(pattern):
            shutil.copyfile(path, folder / path.name)
    return None
