"""The language model and the embedder, as GGUF files with their licences."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

import gguf
from huggingface_hub.repocard import metadata_load

from tickmind.convert import embedder_file, formats, gguf_file
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.files import GGUF_FILE, LICENCES, stamp
from tickmind.convert.hub import fetch_file
from tickmind.convert.source import is_folder, locate
from tickmind.errors import ModelError
from tickmind.package import tools
from tickmind.package.cache import build_cache, cached, digest
from tickmind.package.library import quantizer
from tickmind.package.progress import announce, announce_model
from tickmind.package.sources import SOURCES

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"

_log = logging.getLogger("tickmind")


@dataclass(frozen=True, slots=True)
class ShippedModel:
    name: str
    file: Path
    licence_name: str | None
    licence_files: tuple[Path, ...] = ()


def given_gguf(name: str) -> Path | None:
    """The file, if that name is a .gguf file or a folder that `tickmind convert --to gguf` wrote."""
    path = Path(name).expanduser()
    if (path / GGUF_FILE).is_file():
        return path / GGUF_FILE
    return path if path.suffix.lower() == ".gguf" else None


def language_model(name: str) -> ShippedModel:
    """A GGUF file is taken as it is. A checkpoint is converted to Q4_K_M, which takes minutes unless it is cached."""
    if file := given_gguf(name):
        return ShippedModel(file.name, file, _check_gguf(file), _licence_files(file.parent))
    checkpoint = Checkpoint(locate(name, announce_model))
    manifest = formats.describe(checkpoint, name, formats.GGUF, "fp16")

    def fill(folder: Path) -> None:
        (unrounded := folder / "fp16").mkdir()
        formats.write(checkpoint, manifest, None, unrounded, announce_model)
        command = quantizer(), unrounded / GGUF_FILE, folder / GGUF_FILE
        tools.run("rounding the model to 4 bits", command, build_cache() / "rounding.log")
        shutil.rmtree(unrounded)

    key = digest(
        str(checkpoint.folder), stamp(checkpoint.folder), Path(gguf_file.__file__), SOURCES["llama.cpp"].sha256
    )
    file = cached("model", key, fill) / GGUF_FILE
    shown = checkpoint.folder.name if is_folder(name) else name
    return ShippedModel(shown, file, _licence_in_card(name, checkpoint.folder), _licence_files(checkpoint.folder))


def embedder() -> ShippedModel:
    def fill(folder: Path) -> None:
        announce("converting the embedder")
        try:
            paths = [fetch_file(EMBEDDER, file, may_download=True) for file in embedder_file.FILES]
        except Exception as error:  # the hub's library raises no narrower kind
            raise ModelError(f"the embedder {EMBEDDER} cannot be downloaded ({error}); try --no-embedder") from None
        embedder_file.write_embedder(paths[0].parent, folder / GGUF_FILE)

    key = digest(EMBEDDER, Path(embedder_file.__file__))
    return ShippedModel(EMBEDDER, cached("embedder", key, fill) / GGUF_FILE, "apache-2.0")


def _check_gguf(file: Path) -> str | None:
    """Returns the name of its licence."""
    if not file.is_file():
        raise ModelError("there is no such file")
    announce(f"checking {file.name}")
    try:
        fields = gguf.GGUFReader(file).fields
    except (ValueError, IndexError, KeyError, OverflowError) as error:
        raise ModelError(f"it is not a whole GGUF file ({error}); download or convert it again") from None
    if (parts := fields.get(gguf.Keys.Split.LLM_KV_SPLIT_COUNT)) and parts.contents() > 1:
        raise ModelError("it is one part of a split model; join the parts with llama-gguf-split --merge")
    if gguf.Keys.Tokenizer.CHAT_TEMPLATE not in fields:
        raise ModelError("it has no chat template; use an instruction-tuned model")
    licence = fields.get(gguf.Keys.General.LICENSE)
    return str(licence.contents()) if licence else None


def _licence_files(folder: Path) -> tuple[Path, ...]:
    return tuple(sorted(path for pattern in LICENCES for path in folder.glob(pattern) if path.is_file()))


def _licence_in_card(name: str, folder: Path) -> str | None:
    try:
        card = folder / "README.md" if is_folder(name) else fetch_file(name, "README.md", may_download=True)
        licence = (metadata_load(card) or {}).get("license")
    except Exception as error:  # a model works without its card
        _log.debug("the model's card cannot be read: %s", error)
        return None
    return str(licence) if licence else None
