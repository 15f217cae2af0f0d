"""The slow tests run the real converters, in the Pythons that TICKMIND_COREML_PYTHON and TICKMIND_TFLITE_PYTHON name.

The others put a stand-in on PATH. They show what a tool is given and what becomes of its work, not that it accepts it.
"""

import json
import os
import subprocess
import sys
import venv

import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner

from tickmind.cli import main
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.files import PRECISIONS
from tickmind.convert.manifest import read_whole
from tickmind.convert.reference import last_states
from tickmind.convert.tree import Tree
from tickmind.evaluate.operators import faults
from tickmind.inference.local.network import squared_error

posix = pytest.mark.skipif(os.name != "posix", reason="the stand-in is a script")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def convert(model, format, precision, folder, *options, status=0):
    return run("convert", model, "--to", format, "--precision", precision, "-o", folder, *options, status=status)


@pytest.fixture
def stand_in(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", str(folder))

    def install(name, code):
        (folder / name).write_text(f"#!{sys.executable}\nimport json, shutil, sys\n{code}")
        (folder / name).chmod(0o755)

    return install


def tools_python(format):
    name = f"TICKMIND_{format.upper()}_PYTHON"
    return os.environ.get(name) or pytest.skip(f"{name} is not set")


@pytest.mark.parametrize(("format", "advice"), [("tensorrt", "TensorRT"), ("qnn", "SDK"), ("snpe", "SDK")])
def test_missing_program_is_one_line_before_the_model_is_looked_for(stand_in, tmp_path, format, advice):
    (line,) = convert(tmp_path / "absent", format, "fp16", tmp_path / "out", status=1).splitlines()
    assert "not on PATH" in line
    assert advice in line
    assert not any(tmp_path.iterdir())


@posix
@pytest.mark.parametrize("python", ["bin/python", "absent"])
def test_python_without_the_package_is_told_how_to_get_it(tiny, tmp_path, python):
    venv.create(tmp_path, symlinks=True)
    (line,) = convert(tiny, "tflite", "int8", tmp_path / "out", "--python", tmp_path / python, status=1).splitlines()
    assert "pip install litert-torch" in line


def test_precision_and_option_that_a_tool_lacks_are_refused_by_name(tiny, tmp_path):
    assert "qnn is not written at int8" in convert(tiny, "qnn", "int8", tmp_path, status=1)
    assert "--python is for" in convert(tiny, "tensorrt", "int8", tmp_path, "--python", sys.executable, status=2)


@posix
@pytest.mark.parametrize(
    ("code", "fault"),
    [("open('model.engine', 'w'); sys.exit(3)", "failed with status 3"), ("", "wrote no model.engine")],
)
def test_failing_tool_is_quoted_and_leaves_nothing(tiny, stand_in, tmp_path, code, fault):
    stand_in("trtexec", f"print('.' * 100_000, 'no device')\n{code}")
    output = convert(tiny, "tensorrt", "fp16", tmp_path / "out", status=1)
    assert fault in output
    assert output.endswith("no device\n")
    assert len(output) < 3000
    assert not any(tmp_path.iterdir())


@posix
@pytest.mark.parametrize(("format", "name"), [("tensorrt", "trtexec"), ("snpe", "qairt-converter")])
def test_program_is_given_sizes_at_which_the_graph_runs_and_its_result_is_sealed(
    tiny, stand_in, tmp_path, format, name
):
    code = f"shutil.copytree('.', {str(tmp_path / 'seen')!r})\n"
    stand_in(name, code + "with open(sys.argv[-1].split('=')[1], 'w') as file: json.dump(sys.argv, file)")
    assert f"untested: tickmind's tests run neither {name}" in convert(tiny, format, "fp32", tmp_path / "out")
    (result,) = set(read_whole(tmp_path / "out").checksums) - {
        "tokenizer.json",
        "tokenizer_config.json",
        ".gitattributes",
    }
    assert "cannot be checked here" in run("verify", tmp_path / "out", status=1)
    given = json.loads((tmp_path / "out" / result).read_text())
    if format == "tensorrt":
        lists = [each.split("=")[1].replace("x", " ").split(",") for each in given if "Shapes=" in each]
        profiles = [dict(each.split(":") for each in inputs) for inputs in lists]
    else:
        places = [at for at, each in enumerate(given) if each == "--source_model_input_shape"]
        profiles = [{given[at + 1]: given[at + 2].replace(",", " ") for at in places}]
    session = onnxruntime.InferenceSession(tmp_path / "seen" / "model.onnx")
    kinds = {each.name: np.int64 if "int" in each.type else np.float32 for each in session.get_inputs()}
    assert profiles
    for sizes in profiles:
        feed = {key: np.zeros(list(map(int, dims.split())), kinds[key]) for key, dims in sizes.items()}
        assert len(session.run(["logits"], feed)[0]) == len(feed["rows"])


@pytest.mark.parametrize("precision", PRECISIONS)
def test_standard_graph_suits_the_targets_that_the_manual_names(tiny, tmp_path, precision):
    convert(tiny, "onnx-standard", precision, tmp_path, *["--rounding", "nearest"] * (precision == "int4"))
    assert [faults(tmp_path, target) for target in ("tensorrt", "cuda", "qnn")] == [[], [], []]
    assert any("DequantizeLinear" in fault for fault in faults(tmp_path, "sentis")) == precision.startswith("int")
    assert "sends to the CPU" in faults(tmp_path, "xnnpack")[-1]


RUN_TFLITE = """
import sys, numpy as np
from ai_edge_litert.interpreter import Interpreter
np.save("logits", Interpreter("out/model.tflite").get_signature_runner()(**np.load("inputs.npz"))["logits"])
"""


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1e-9), ("int8", 2e-3)])
def test_tflite_gives_the_logits_of_the_checkpoint(tiny, tmp_path, precision, limit):
    python, tree, checkpoint = tools_python("tflite"), Tree(), Checkpoint(tiny)
    convert(tiny, "tflite", precision, tmp_path / "out", "--python", python)
    for branch in range(2):
        tree.add(range(1000 + 300 * branch, 1256 + 300 * branch))
    rows = np.arange(31, 512, 32, dtype=np.int32)
    mask = np.where(tree.visibility(), 0, -1e4).astype(np.float32)
    tokens, positions = np.array([tree.tokens, tree.depths], np.int32)
    np.savez(tmp_path / "inputs.npz", tokens=tokens, positions=positions, mask=mask, rows=rows)
    subprocess.run([python, "-c", RUN_TFLITE], cwd=tmp_path, check=True)
    truth = last_states(checkpoint, [tree], lambda: None)[rows] @ checkpoint.tensor(checkpoint.shape.head).T
    assert squared_error(np.load(tmp_path / "logits.npy"), truth) < limit


READ_COREML = """
import coremltools
faces = coremltools.utils.load_spec("out/model.mlpackage").description
print({each.name: list(each.type.multiArrayType.shape) for each in (*faces.input, *faces.output)})
"""


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "weight_bytes"), [("fp32", 4), ("fp16", 2), ("int8", 1)])
def test_coreml_package_has_the_inputs_and_the_size_that_it_should(tiny, tmp_path, precision, weight_bytes):
    python, shape = tools_python("coreml"), Checkpoint(tiny).shape
    assert "never run the result" in convert(tiny, "coreml", precision, tmp_path / "out", "--python", python)
    faces = {"tokens": [512], "positions": [512], "mask": [512, 512], "rows": [16], "logits": [16, shape.vocabulary]}
    assert subprocess.check_output([python, "-c", READ_COREML], cwd=tmp_path, text=True).strip() == str(faces)
    (weights,) = (name for name in read_whole(tmp_path / "out").checksums if name.endswith("weight.bin"))
    assert round((tmp_path / "out" / weights).stat().st_size / shape.vocabulary / shape.width) == weight_bytes
