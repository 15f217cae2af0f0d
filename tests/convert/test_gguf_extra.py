"""The package gguf comes with an extra."""

import subprocess
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from tickmind.cli import main
from tickmind.convert.export import convert
from tickmind.convert.manifest import read_manifest, seal
from tickmind.inference.local.backends.loader import present_backends

STAND_IN_LLAMA = """
llama_log_callback = lambda function: function
llama_log_set = llama_backend_init = lambda *_: None
llama_supports_gpu_offload = lambda: True
"""
WITHOUT_GGUF = """
import sys
sys.modules["gguf"] = None
sys.path.insert(0, sys.argv[2])
import tickmind as tm
import tickmind.cli, tickmind.convert.export, tickmind.evaluate.verify
from tickmind.inference.local.model import EmbeddedModel

for options in {}, {"precision": "int4"}, {"backend": "llama"}:
    try:
        choice = EmbeddedModel(tm.LocalModel(sys.argv[1], threads=1, **options), lambda *_: None, print).choice
        print(choice.runtime.backend, choice.fell_back, choice.reasons["llama"])
    except tm.TickmindError as error:
        print(error)
"""


@pytest.mark.parametrize("command", ["convert --to gguf -o out", "models fetch", "models pack -o out"])
def test_writing_gguf_names_the_extra_before_any_download(command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gguf", None)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)  # so a download would fail in another way
    monkeypatch.chdir(tmp_path)
    format = ["--format", "gguf"] if command.startswith("models") else []
    result = CliRunner().invoke(main, [*command.split(), *format, "nobody/nothing"])
    assert (result.exit_code, "tickmind[gguf]" in result.output) == (1, True), result.output
    assert not any(tmp_path.iterdir())


def test_verifying_gguf_names_the_extra_before_its_checkpoint_is_looked_for(tiny, tmp_path, monkeypatch):
    convert(str(tiny), "onnx", "int8", tmp_path, lambda *_: None, pytest.fail, gptq=False)
    seal(tmp_path, replace(read_manifest(tmp_path), format="gguf", source="no such folder"))
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    assert "tickmind[llama]" in CliRunner().invoke(main, ["verify", str(tmp_path)]).output


def test_without_gguf_int8_and_int4_run_and_auto_passes_llama_over(tiny, tmp_path):
    (tmp_path / "llama_cpp.py").write_text(STAND_IN_LLAMA)
    said = subprocess.check_output([sys.executable, "-c", WITHOUT_GGUF, tiny, tmp_path], text=True)
    *automatic, named = said.splitlines()
    assert automatic == ["cpu False the extra gguf, which builds its model, is not installed"] * 2
    assert "tickmind[gguf]" in named


def test_matrix_without_gguf_measures_llama_only_on_a_model_that_is_converted(monkeypatch):
    monkeypatch.setitem(sys.modules, "gguf", None)
    monkeypatch.setitem(sys.modules, "llama_cpp", SimpleNamespace(__spec__=ModuleSpec("llama_cpp", None)))
    assert ("llama" in present_backends(None), present_backends("gguf")) == (False, ["llama"])
