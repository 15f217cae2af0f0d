"""Listing the back ends that could run a model, and loading it on one of them."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import psutil

from tickmind.convert import formats
from tickmind.convert.built import Built, Warn, discard_trial_build, ensure_built, keep_build, open_converted
from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.convert.files import GGUF_FILE, MANIFEST_FILE
from tickmind.convert.manifest import read_manifest, size_bytes
from tickmind.convert.progress import Watcher
from tickmind.errors import ModelError
from tickmind.extras import need_extra
from tickmind.inference.backends import ACCELERATORS, AUTO, CPU, LLAMA, Accelerator
from tickmind.inference.local.backends.onnx_network import PagedNetwork, StandardNetwork
from tickmind.inference.local.backends.providers import is_installed
from tickmind.inference.local.backends.tiny_trial import tiny_trial
from tickmind.inference.local.network import Network
from tickmind.inference.local_model import LocalModel

_RUNS_ON = {
    None: [*ACCELERATORS, LLAMA, CPU],
    formats.PAGED: [CPU],
    formats.STANDARD: [*ACCELERATORS, CPU],
    formats.GGUF: [LLAMA],
}


class Runtime(NamedTuple):
    backend: str
    network: Network
    chat: Chat
    size_bytes: int
    fingerprint: str | None
    """Changes whenever its keys and values would. `None` if it keeps those to itself."""


class BackendCandidate(NamedTuple):
    """A back end that could run the model, with the steps to try it."""

    backend: str
    open: Callable[[], Runtime]
    obstacle: str | None = None
    """Why it is not worth trying."""
    build: Callable[[], object] = lambda: None
    """The part of opening that may take minutes, and whose failure is not the back end's."""
    tiny_trial: Callable[[], float] | None = None
    """Needs no build. Returns the share of the work that is left to the CPU."""
    keep: Callable[[], object] = lambda: None
    discard: Callable[[], object] = lambda: None
    """Deletes its build, if that was made only for trials and has not been kept."""
    is_stock: bool = False
    """Nobody asked for it, so its failure is no news to the player."""

    def load(self) -> Runtime:
        if self.obstacle:
            raise ModelError(f"the back end {self.backend} cannot be used: {self.obstacle}")
        return self.open()


@dataclass(frozen=True, slots=True)
class Loader:
    model: LocalModel
    watch: Watcher
    warn: Warn

    def candidates(self) -> list[BackendCandidate]:
        """In order of preference. The last is the one to fall back on."""
        model = self.model
        format, precision = converted(Path(model.name).expanduser())
        if format and model.precision not in (precision, "int8"):
            raise ModelError(f'it is converted already, so it takes no precision="{model.precision}"')
        usable = _RUNS_ON.get(format, [])
        backends = [backend for backend in usable if model.backend in (AUTO, backend)]
        if not backends:
            raise ModelError(
                f"it is in the format {format}, which runs on {', '.join(usable) or 'other runtimes only'}"
            )
        if backends == [LLAMA]:
            need_llama()
            build = cache(partial(self._build, LLAMA, format, for_trial=False))
            on_cpu = partial(self._open, LLAMA, build, on_gpu=False)
            if _obstacle(LLAMA):
                return [BackendCandidate(LLAMA, on_cpu)]
            return [
                BackendCandidate(LLAMA, partial(self._open, LLAMA, build), build=build),
                BackendCandidate(f"{LLAMA} on the CPU", on_cpu),
            ]
        return [self._candidate(each, format, precision or model.precision, each != backends[-1]) for each in backends]

    def _candidate(self, backend: str, format: str | None, precision: str, for_trial: bool) -> BackendCandidate:
        build = cache(partial(self._build, backend, format, for_trial=for_trial))
        candidate = BackendCandidate(backend, partial(self._open, backend, build), _obstacle(backend), build)
        if accelerator := ACCELERATORS.get(backend):
            trial = partial(self._tiny_trial, accelerator, precision)
            candidate = candidate._replace(tiny_trial=trial, is_stock=accelerator.is_stock)
        if backend == LLAMA and not candidate.obstacle and not find_spec("gguf"):
            candidate = candidate._replace(obstacle="the extra gguf, which builds its model, is not installed")
        if for_trial and format is None:
            which = self.model.name, precision, _format_for(backend)
            candidate = candidate._replace(
                keep=partial(keep_build, *which), discard=partial(discard_trial_build, *which)
            )
        return candidate

    def _tiny_trial(self, accelerator: Accelerator, precision: str) -> float:
        self.watch("accelerating", 0.0)
        return tiny_trial(accelerator, precision)

    def _build(self, backend: str, format: str | None, *, for_trial: bool) -> Built | None:
        """`None` for a .gguf file."""
        model, path = self.model, Path(self.model.name).expanduser()
        if format is None:
            format = _format_for(backend)
            return ensure_built(model.name, model.precision, self.watch, self.warn, format, for_trial=for_trial)
        if not path.exists():
            raise ModelError("there is no such file")
        return open_converted(path, self.watch, self.warn) if path.is_dir() else None

    def _open(self, backend: str, build: Callable[[], Built | None], *, on_gpu: bool = True) -> Runtime:
        model, path, built = self.model, Path(self.model.name).expanduser(), build()
        threads = model._threads()
        size = size_bytes(built.folder) if built else path.stat().st_size
        if size > (total := psutil.virtual_memory().total):
            raise ModelError(f"it needs {size / 1e9:.1f} GB of memory, and this machine has {total / 1e9:.1f}")
        self.watch("accelerating" if backend != CPU and on_gpu else "loading", 0.0)
        if built is None or backend == LLAMA:
            from tickmind.inference.local.backends.llama_file import LlamaFile
            from tickmind.inference.local.backends.llama_network import LlamaNetwork

            file = LlamaFile(built.folder / GGUF_FILE if built else path, on_gpu=on_gpu)
            chat = Chat(file, file.chat_settings())
            return Runtime(LLAMA, LlamaNetwork(file, threads, model.talk_memory), chat, size, None)
        folder, manifest = built
        kind = PagedNetwork if manifest.format == formats.PAGED else StandardNetwork
        network = kind(folder, manifest.shape, threads, ACCELERATORS.get(backend))
        return Runtime(backend, network, Chat(FileTokenizer(folder), manifest.chat), size, repr(manifest.checksums))


def converted(path: Path) -> tuple[str | None, str | None]:
    """Its format and its precision, as far as it has any that are known."""
    if (path / MANIFEST_FILE).exists():
        manifest = read_manifest(path)
        return manifest.format, manifest.precision
    return (formats.GGUF, None) if path.suffix.lower() == ".gguf" else (None, None)


def precision_of(model: LocalModel) -> str:
    format, precision = converted(Path(model.name).expanduser())
    return precision or ("its own precision" if format else model.precision)


def need_llama() -> None:
    need_extra("llama", "the llama.cpp back end", "llama_cpp")


def present_backends(format: str | None) -> list[str]:
    """The CPU, and those that someone installed. With none, the one that is needed, so that trying it names it."""

    def is_present(backend: str) -> bool:
        if backend == LLAMA:
            return bool(find_spec("llama_cpp") and (format or find_spec("gguf")))
        return backend == CPU or not (ACCELERATORS[backend].is_stock or _obstacle(backend))

    usable = _RUNS_ON.get(format, [CPU])
    return list(filter(is_present, usable)) or usable


def _format_for(backend: str) -> str:
    return {CPU: formats.PAGED, LLAMA: formats.GGUF}.get(backend, formats.STANDARD)


def _obstacle(backend: str) -> str | None:
    """Why it cannot be faster than the CPU."""
    if accelerator := ACCELERATORS.get(backend):
        if sys.platform not in accelerator.platforms:
            return "it is not for this system"
        if not is_installed(accelerator):
            return f"the installed onnxruntime lacks it; it comes with {accelerator.package}"
    elif backend == LLAMA:
        if not find_spec("llama_cpp"):
            return "the extra llama is not installed"
        try:
            from tickmind.inference.local.backends.llama_file import has_gpu
        except Exception as error:  # such as a build for CUDA on a machine that has none
            return f"its library does not load: {error}"
        return None if has_gpu() else "it was built for no GPU, and is slower on the CPU"
    return None
