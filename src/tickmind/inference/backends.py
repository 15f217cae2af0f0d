"""The back ends of the embedded model, in the order in which they are tried."""

from typing import NamedTuple

AUTO, CPU, LLAMA = "auto", "cpu", "llama"


class Accelerator(NamedTuple):
    providers: tuple[str, ...]
    """onnxruntime's, the first of which must be present. A later one takes what the first cannot."""
    platforms: tuple[str, ...]
    package: str
    plugin: str = ""
    """The module that holds its provider, if that is installed beside onnxruntime."""

    @property
    def is_stock(self) -> bool:
        """It comes with the usual onnxruntime, so its presence does not mean that anyone asked for it."""
        return self.package == "onnxruntime"


ACCELERATORS = {
    "tensorrt": Accelerator(("Tensorrt", "CUDA"), ("linux", "win32"), "onnxruntime-gpu"),
    "cuda": Accelerator(("CUDA",), ("linux", "win32"), "onnxruntime-gpu"),
    "directml": Accelerator(("Dml",), ("win32",), "onnxruntime-directml"),
    "rocm": Accelerator(("MIGraphX",), ("linux",), "onnxruntime-migraphx"),
    "coreml": Accelerator(("CoreML",), ("darwin", "ios"), "onnxruntime"),
    "qnn": Accelerator(("QNN",), ("win32", "android", "linux"), "onnxruntime-qnn", "onnxruntime_qnn"),
    "xnnpack": Accelerator(("Xnnpack",), ("android", "ios", "linux", "win32"), "a build with --use_xnnpack"),
}
BACKENDS = AUTO, *ACCELERATORS, LLAMA, CPU
