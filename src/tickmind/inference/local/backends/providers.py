"""Reaching onnxruntime's execution providers: those built into it, and those that are plug-ins."""

import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import onnxruntime

from tickmind.errors import ModelError
from tickmind.inference.backends import ACCELERATORS, Accelerator

CPU_PROVIDER = "CPUExecutionProvider"
_OPTIONS = {"CoreML": {"ModelFormat": "MLProgram"}, "QNN": {"backend_type": "htp"}}


def is_installed(accelerator: Accelerator) -> bool:
    return _has_plugin(accelerator) or _full_name(accelerator.providers[0]) in onnxruntime.get_available_providers()


def installed_versions() -> list[str]:
    """Changes when onnxruntime, its providers or a plug-in does."""
    versions = [onnxruntime.__version__, *onnxruntime.get_available_providers()]
    for accelerator in filter(_has_plugin, ACCELERATORS.values()):
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{accelerator.package} {metadata.version(accelerator.package)}")
    return versions


def open_session(graph: Path, options: Any, accelerator: Accelerator | None) -> Any:
    """The accelerator's providers take what they can of the graph, in order, and the CPU the rest."""
    names = accelerator.providers if accelerator else ()
    if "CUDA" in names:
        # The system's loader does not look where pip puts CUDA and cuDNN. This call prints what it cannot load.
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
    if accelerator and _has_plugin(accelerator):
        _add_plugin(options, accelerator)
        providers = None  # a list would replace what the options hold
    else:
        providers = [*((_full_name(name), _OPTIONS.get(name, {})) for name in names), CPU_PROVIDER]
    session = onnxruntime.InferenceSession(str(graph), options, providers=providers, enable_fallback=False)
    for provider in map(_full_name, names):
        if provider not in session.get_providers():
            raise ModelError(f"{provider} could not be started; is its driver installed?")
    return session


def _add_plugin(options: Any, accelerator: Accelerator) -> None:
    """QNN is the only plug-in. A library can be registered only once in a process."""
    plugin, provider = import_module(accelerator.plugin), _full_name(accelerator.providers[0])
    if provider not in onnxruntime.get_available_providers():
        onnxruntime.register_execution_provider_library(provider, plugin.get_library_path())
    if not (devices := [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider]):
        raise ModelError(f"{provider} finds no device; is its driver installed?")
    options.add_provider_for_devices(devices, {"backend_path": plugin.get_qnn_htp_path()})


def _has_plugin(accelerator: Accelerator) -> bool:
    return bool(accelerator.plugin and find_spec(accelerator.plugin))


def _full_name(provider: str) -> str:
    return f"{provider}ExecutionProvider"
