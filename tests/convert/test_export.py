import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnx
import pytest
import tokenizers
from click.testing import CliRunner

import tickmind as tm
from cases import ROOT, keeper, shot, until
from tickmind.cli import main
from tickmind.convert import blocks, gptq
from tickmind.convert.built import ensure_rounded, flipped
from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.export import convert
from tickmind.convert.formats import WRITERS
from tickmind.convert.manifest import read_manifest, read_whole, seal

KEEPER = ROOT / "examples" / "keeper.toml"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(scope="module")
def converted(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted") / "out"
    run("convert", tiny, "--to", "onnx-standard", "--precision", "fp32", "-o", folder)
    return folder


def test_sound_conversion_passes_every_check(converted):
    output = run("verify", converted, KEEPER, "--target", "sentis")
    assert "0.0% of 1,522 positions in 100 prompts" in output
    assert "pass  decision keeper: the same action in 18 of 18" in output


def test_spoiled_model_fails_though_its_checksums_hold(converted, tmp_path):
    folder = shutil.copytree(converted, tmp_path / "spoiled")
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    for node in model.graph.node:
        node.op_type = {"Sigmoid": "Mish", "Sin": "Cos"}.get(node.op_type, node.op_type)
    model.opset_import[0].version = 18
    onnx.save(model, folder / "model.onnx")
    assert "FAIL  files: damaged or missing: model.onnx" in run("verify", folder, status=1)
    seal(folder, read_manifest(folder))
    output = run("verify", folder, KEEPER, "--target", "sentis", status=1)
    assert "fails on: operators, mean squared error, token divergence, decision keeper" in output
    assert "up to 15, not 18" in output


def test_standard_graph_is_valid_and_has_no_operator_of_onnxruntimes_own(converted):
    onnx.checker.check_model(converted / "model.onnx", full_check=True)
    assert [each.domain for each in onnx.load(converted / "model.onnx").opset_import] == [""]


def test_gptq_halves_the_error_of_outputs_on_inputs_that_it_has_not_seen():
    normal = np.random.default_rng(0).standard_normal
    matrix = normal((96, 128), np.float32)
    inputs = normal((2000, 24), np.float32) @ normal((24, 128), np.float32) + normal((2000, 128), np.float32)

    def error(rounded):
        weights = ((rounded.levels - 8.0) * rounded.scales[..., None]).reshape(matrix.shape)
        return np.square(inputs[1000:] @ (weights - matrix).T).mean()

    careful, quick = gptq.round_for(matrix, inputs[:1000]), blocks.nearest(matrix, 4)
    assert error(careful) < error(quick) / 2
    assert [blocks.grouped(each).scales.shape for each in (careful, quick)] == [(96, 1), (96, 4)]
    assert error(blocks.grouped(careful)) == error(careful)


def test_packed_model_plays_alone_with_the_same_answers(own_tiny, tmp_path, monkeypatch):
    def answer(model):
        with tm.Mind(model) as mind:
            return mind.ask_and_wait(keeper(), [shot()])[0].probabilities

    monkeypatch.setenv("TICKMIND_CACHE", str(tmp_path / "cache"))
    run("models", "pack", own_tiny, "--precision", "int4", "-o", tmp_path / "shipped")
    assert [line.split(",")[1] for line in run("models").splitlines()] == ["format", "gptq", "onnx"]
    before = answer(tm.LocalModel(own_tiny, precision="int4"))
    run("models", "remove", own_tiny)
    assert "no such build" in run("models", "remove", own_tiny, status=1)
    shutil.rmtree(own_tiny)
    assert answer(tmp_path / "shipped") == before
    assert tmp_path.name not in (tmp_path / "shipped" / "tickmind.json").read_text()
    with pytest.raises(tm.TickmindError, match="converted already"):
        answer(tm.LocalModel(tmp_path / "shipped", precision="fp32"))


def test_signed_weights_give_nearly_the_same_and_flip_back_exactly(tiny, tmp_path):
    run("convert", tiny, "--to", "onnx", "-o", tmp_path)
    unsigned = read_manifest(tmp_path)
    signed = seal(tmp_path, flipped(tmp_path, unsigned))
    assert signed.checksums["model.weights"] != unsigned.checksums["model.weights"]
    run("verify", tmp_path, "--max-mse", "0.1", "--max-divergence", "0.5")  # loose, for a CPU that saturates
    assert seal(tmp_path, flipped(tmp_path, signed)) == unsigned


def test_folder_with_other_files_is_not_replaced(tiny, converted, tmp_path):
    folder = shutil.copytree(converted, tmp_path / "out")
    (folder / "notes.txt").write_text("mine")
    assert "notes.txt" in run("convert", tiny, "--to", "mlx", "-o", folder, status=1)
    (folder / "notes.txt").unlink()
    run("convert", tiny, "--to", "mlx", "-o", folder)
    assert not (folder / "model.onnx").exists()


@pytest.mark.parametrize("format", WRITERS)
def test_full_disk_is_named_and_leaves_the_earlier_conversion(tiny, converted, tmp_path, format):
    resource = pytest.importorskip("resource")
    folder, limits = shutil.copytree(converted, tmp_path / "out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        output = run("convert", tiny, "--to", format, "-o", folder, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "was not written" in output
    assert (list(tmp_path.iterdir()), read_manifest(folder)) == ([folder], read_manifest(converted))


def test_killed_conversion_leaves_nothing_that_looks_whole(checkpoint, tiny, tmp_path):
    command = [sys.executable, "-m", "tickmind", "convert", checkpoint, "--to", "gguf", "-o", tmp_path / "out"]
    with subprocess.Popen(command) as child:
        until((tmp_path / "out.tickmind-partial" / "model.gguf").exists)
        child.kill()
    assert not (tmp_path / "out").exists()
    assert "tickmind.json" in run("verify", tmp_path / "out.tickmind-partial", status=1)
    run("convert", tiny, "--to", "mlx", "-o", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_removing_a_model_clears_what_its_killed_build_left(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("TICKMIND_CACHE", str(tmp_path))
    with subprocess.Popen([sys.executable, "-m", "tickmind", "models", "fetch", checkpoint]) as child:
        until(lambda: list(tmp_path.glob("models/*partial/model.weights")))
        child.kill()
    assert "no such build" in run("models", "remove", checkpoint, "--precision", "int4", status=1)
    run("models", "remove", checkpoint)
    assert not list(tmp_path.glob("models/*/"))


def test_two_conversions_into_one_folder_take_turns(tiny, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        job = partial(convert, str(tiny), precision="fp16", folder=tmp_path / "out", warn=pytest.fail, gptq=False)
        list(pool.map(partial(job, watch=lambda *_: None), ["onnx", "onnx"]))
    assert {"model.onnx", "model.weights", "tokenizer.json"} <= read_whole(tmp_path / "out").checksums.keys()


def test_rounding_of_another_commit_is_not_used(own_tiny):
    def rounded(commit):
        checkpoint = Checkpoint(shutil.copytree(own_tiny, own_tiny.with_name(commit)))
        return read_manifest(ensure_rounded(checkpoint, "owner/model", lambda *_: None, pytest.fail)).revision

    assert [rounded("aaa"), rounded("bbb")] == ["aaa", "bbb"]


def test_shipped_model_keeps_its_store_when_it_moves_and_starts_without_its_licence(own_tiny, tmp_path):
    def source(folder):
        with tm.Mind(folder, store=tmp_path / "store") as mind:
            return mind.ask_and_wait(keeper(calibrate=False), [shot()])[0].source

    (own_tiny / "LICENSE").write_text("Free.")
    run("models", "pack", own_tiny, "-o", tmp_path / "here")
    assert source(tmp_path / "here") == "model"
    ((tmp_path / "here").rename(tmp_path / "there") / "LICENSE").unlink()
    assert source(tmp_path / "there") == "cache"
    assert "converted already" in run("models", "pack", tmp_path / "there", "-o", tmp_path / "again", status=1)


def test_newer_manifest_is_refused_by_its_version(converted, tmp_path):
    (tmp_path / "tickmind.json").write_text(json.dumps({"version": 3}))
    assert "version 3" in run("verify", tmp_path, status=1)


def test_text_that_goes_on_gets_no_space_from_sentencepiece_and_a_system_turn_can_be_folded(tmp_path):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate("▁\nabus")}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    template = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}{{ messages[0].content }}"
    chat = Chat(FileTokenizer(tmp_path), {"template": template})
    assert (chat.plain("a"), chat.plain(" b"), chat.encode("s", "u", "a")) == ([2], [0, 3], [0, 5, 1, 1, 4, 2])
