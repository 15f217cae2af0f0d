"""The limits of `tickmind verify` pass what rounding does to a model, and fail what a fault does."""

import shutil

import numpy as np
import onnx
import pytest
from msgspec.structs import replace
from safetensors.numpy import save_file

from convert.test_export import KEEPER, run
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.files import GRAPH_FILE, PRECISIONS
from tickmind.convert.manifest import read_manifest, seal
from tickmind.evaluate.verify import TOLERANCES, agrees, other_tokens
from tickmind.inference.model import Failure, ModelAnswer


def converted(source, precision, folder):
    rounding = ["--rounding", "nearest"] * (precision == "int4")
    run("convert", source, "--to", "onnx", "--precision", precision, *rounding, "-o", folder)
    return folder


def with_doubled(matrix, source, folder):
    checkpoint = Checkpoint(source)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors*"))
    tensors = {name: checkpoint.tensor(name) * (2 if matrix in name else 1) for name in checkpoint.shape.tensors()}
    save_file(tensors, folder / "model.safetensors")
    return folder


def answer(**probabilities):
    return ModelAnswer(max(probabilities, key=probabilities.get), probabilities)


def test_every_precision_has_its_limits():
    assert set(TOLERANCES) == set(PRECISIONS)


def test_another_top_token_counts_only_beyond_a_near_tie():
    truth, logits = np.log([[0.5, 0.4, 0.1]] * 3), np.eye(3)
    assert [other_tokens(logits, truth, tie) for tie in (1, 1.5, 10)] == [2, 1, 0]


def test_action_that_sound_rounding_turned_is_a_near_tie_but_not_between_floats():
    rounded, truth = answer(left=0.48, right=0.52), answer(left=0.78, right=0.22)  # the keeper's, on the 135M model
    assert {name for name, each in TOLERANCES.items() if agrees(rounded, truth, each.action_tie)} == {"int8", "int4"}


def test_model_that_has_no_opinion_or_no_answer_does_not_agree():
    truth = answer(left=0.95, right=0.05)
    assert not agrees(answer(left=0.49, right=0.51), truth, TOLERANCES["int4"].action_tie)
    assert not agrees(Failure("too long"), truth, TOLERANCES["int4"].action_tie)


def test_sound_rounding_passes_unless_the_options_ask_for_more(tiny, tmp_path):
    folder = converted(tiny, "int4", tmp_path)
    assert "(limit 0.2)" in run("verify", folder, KEEPER)
    assert "fails on: mean squared error\n" in run("verify", folder, "--max-mse", "0", status=1)


def test_fault_fails_unless_the_options_allow_it(tiny, tmp_path):
    folder = converted(with_doubled("down_proj", tiny, tmp_path / "spoiled"), "int8", tmp_path / "out")
    assert "fails on: mean squared error, token divergence" in run("verify", folder, "--source", tiny, status=1)
    run("verify", folder, KEEPER, "--source", tiny, "--max-mse", "9", "--max-divergence", "1", "--min-agreement", "0")


def test_fault_in_the_attention_that_only_speech_takes_fails(tiny, tmp_path):
    folder = converted(tiny, "fp32", tmp_path)
    model = onnx.load(folder / GRAPH_FILE, load_external_data=False)
    for node in model.graph.node:
        if node.op_type == "GroupQueryAttention":
            node.attribute.append(onnx.helper.make_attribute("scale", 10.0))
    (folder / GRAPH_FILE).write_bytes(model.SerializeToString())
    seal(folder, read_manifest(folder))
    assert "fails on: mean squared error" in run("verify", folder, status=1)


def test_unknown_precision_is_named(tiny, tmp_path):
    seal(tmp_path, replace(read_manifest(converted(tiny, "fp16", tmp_path)), precision="int3"))
    assert "its precision is int3; expected one of fp32" in run("verify", tmp_path, status=1)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_sound_real_model_passes(checkpoint, tmp_path, precision):
    run("verify", converted(checkpoint, precision, tmp_path), KEEPER)


@pytest.mark.slow
def test_one_doubled_matrix_among_the_210_of_a_real_model_fails_at_8_bits(checkpoint, tmp_path):
    folder = converted(with_doubled("15.mlp.down_proj", checkpoint, tmp_path / "spoiled"), "int8", tmp_path / "out")
    assert "fails on: mean squared error, token divergence" in run("verify", folder, "--source", checkpoint, status=1)
