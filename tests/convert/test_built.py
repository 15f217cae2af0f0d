import json
import os

import pytest

import tickmind as tm
from cases import keeper, shot
from tickmind.convert.built import ensure_built


def build(name, warn=pytest.fail):
    steps = []
    folder, _ = ensure_built(str(name), "int8", lambda *step: steps.append(step), warn)
    return folder, steps


def test_model_is_built_once_with_progress_and_again_when_its_source_changes(own_tiny):
    assert build(own_tiny)[1][-1] == ("building", 1.0)
    assert not build(own_tiny)[1]
    os.utime(own_tiny / "model.safetensors", (1, 1))
    assert build(own_tiny)[1]


@pytest.mark.parametrize("file", ["model.weights", "model.onnx", "tokenizer.json", "tickmind.json"])
@pytest.mark.parametrize("zeroed", [False, True])
def test_damaged_build_is_named_and_built_again(own_tiny, file, zeroed):
    path, said = build(own_tiny)[0] / file, []
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole) * zeroed, b"\0"))
    build(own_tiny, said.append)
    assert ["damaged" in line for line in said] == [True]
    assert len(path.read_bytes()) == len(whole)
    assert not build(own_tiny)[1]


def reconfigure(**changes):
    def spoil(folder):
        config = folder / "config.json"
        config.write_text(json.dumps(json.loads(config.read_bytes()) | changes))

    return spoil


def zero_tail(folder):
    whole = (folder / "model.safetensors").read_bytes()
    (folder / "model.safetensors").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (reconfigure(model_type="gpt2"), '"gpt2"'),
        (reconfigure(rope_scaling={"rope_type": "yarn"}), '"yarn"'),
        (reconfigure(use_sliding_window=True), "sliding window"),
        (reconfigure(hidden_size="wide"), "hidden_size"),
        (reconfigure(intermediate_size=96), "where config.json makes it"),
        (lambda folder: (folder / "tokenizer.json").write_text("{}"), "tokenizer.json cannot be read"),
        (reconfigure(num_hidden_layers=2), "lacks the tensor"),
        (zero_tail, "damaged"),
        (lambda folder: os.truncate(folder / "model.safetensors", 5000), "damaged"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no model.safetensors"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "tokenizer_config.json").write_text("{}"), "no chat template"),
    ],
)
def test_unusable_checkpoint_is_refused_by_name_and_leaves_nothing(own_tiny, spoil, named, monkeypatch, tmp_path):
    monkeypatch.setenv("TICKMIND_CACHE", str(tmp_path / "cache"))
    spoil(own_tiny)
    with pytest.raises(tm.TickmindError, match=named):
        build(own_tiny)
    assert not [path for path in (tmp_path / "cache" / "models").iterdir() if path.is_dir()]


def test_two_games_that_build_the_same_model_at_once_both_work(own_tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("TICKMIND_CACHE", str(tmp_path / "кэш 缓存"))
    with tm.Mind(own_tiny) as first, tm.Mind(own_tiny) as second:
        answers = [mind.ask_and_wait(keeper(), [shot()])[0] for mind in (first, second)]
    assert answers[0] == answers[1]
    assert answers[0].source == "model"
