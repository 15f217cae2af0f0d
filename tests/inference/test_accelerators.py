"""What is built, kept and told for an accelerator. A stand-in for onnxruntime's session plays the hardware."""

import json
import platform
import sys
import tempfile
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from filelock import FileLock

import tickmind as tm
from tickmind.convert.built import all_built, ensure_built
from tickmind.convert.export import convert
from tickmind.convert.files import PRECISIONS
from tickmind.files import cache_folder
from tickmind.inference.backends import ACCELERATORS
from tickmind.inference.local.backends.loader import BackendCandidate, Loader, present_backends
from tickmind.inference.local.backends.tiny_trial import tiny_trial
from tickmind.inference.local.backends.trials import choose
from tickmind.inference.local.model import EmbeddedModel

CPU, QNN = "CPUExecutionProvider", "QNNExecutionProvider"
RealSession = onnxruntime.InferenceSession


class StandInSession:
    """Computes on the CPU, and claims that the providers did. `spoil` may raise, or change the logits."""

    def __init__(self, graph, options, providers, spoil, takes_work):
        self._real = RealSession(graph, options, providers=[CPU])
        self._providers, self._spoil, self._takes_work = providers, spoil, takes_work

    def __getattr__(self, name):
        return getattr(self._real, name)

    def get_providers(self):
        return [*self._providers, CPU]

    def run(self, outputs, inputs, options):
        logits, *cached = self._real.run(outputs, inputs, options)
        return [self._spoil(logits, inputs["past_key.0"]), *cached]

    def end_profiling(self):
        profile = Path(self._real.end_profiling())
        if self._takes_work:
            profile.write_bytes(profile.read_bytes().replace(CPU.encode(), self._providers[0].encode()))
        return str(profile)


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKMIND_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def install(monkeypatch):
    """Gives onnxruntime a provider, on any system. Returns the list of the sessions that are opened on it."""

    def install(backend, spoil=lambda logits, past: logits, *, takes_work=True, starts=lambda: True):
        accelerator, opened = ACCELERATORS[backend], []
        names = [f"{name}ExecutionProvider" for name in accelerator.providers]

        def session(graph, options=None, *, providers, **rest):
            if providers == [CPU] or not starts():
                return RealSession(graph, options, providers=[CPU], **rest)
            opened.append(graph)
            return StandInSession(graph, options, names, spoil, takes_work)

        for name, each in ACCELERATORS.items():
            monkeypatch.setitem(ACCELERATORS, name, each._replace(platforms=(sys.platform,)))
        monkeypatch.setitem(sys.modules, "llama_cpp", None)
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [*names, CPU])
        monkeypatch.setattr(onnxruntime, "InferenceSession", session)
        return opened

    return install


def start(name, **options):
    def note_standard_build(*_):
        if any(cache_folder().glob("models/*-onnx-standard-*")):
            (cache_folder() / "standard was built").touch()

    return EmbeddedModel(tm.LocalModel(name, threads=1, **options), note_standard_build, pytest.fail).choice


def formats_built():
    return [manifest.format for _, manifest in all_built()]


def standard_was_built():
    return (cache_folder() / "standard was built").exists()


def refuse_empty_past(logits, past):
    if not past.size:
        raise RuntimeError("the runtime shape has zero elements")
    return logits


def wrong_below_a_past(logits, past):
    return np.flip(logits) if past.size else logits


def wrong_when_large(logits, past):
    return np.flip(logits) if logits.shape[1] > 1000 else logits


def test_stock_mac_builds_one_model_and_gets_no_notice(install, tiny):
    opened = install("coreml", refuse_empty_past)
    for _ in range(2):
        choice = start(tiny)
        assert (choice.runtime.backend, choice.fell_back, len(opened)) == ("cpu", False, 1)
        assert "zero elements" in choice.reasons["coreml"]
    assert (formats_built(), standard_was_built()) == (["onnx"], False)
    assert present_backends(None) == ["cpu"]


@pytest.mark.parametrize(
    ("traits", "reason", "fell_back"),
    [
        ({"starts": lambda: False}, "is its driver installed", True),
        ({"spoil": wrong_below_a_past}, "scores are wrong", True),
        ({"takes_work": False}, "leaves most of the work to the CPU", False),
    ],
)
def test_nothing_is_built_for_an_installed_accelerator_that_loses_on_the_tiny_graph(
    install, tiny, traits, reason, fell_back
):
    install("cuda", **traits)
    choice = start(tiny)
    assert (choice.runtime.backend, choice.fell_back, standard_was_built()) == ("cpu", fell_back, False)
    assert reason in choice.reasons["cuda"]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_tiny_trial_tells_who_did_the_work_at_each_precision(install, precision):
    for takes_work, share in (True, 0), (False, 1):
        install("cuda", takes_work=takes_work)
        assert tiny_trial(ACCELERATORS["cuda"], precision) == share


def test_failed_tiny_trial_leaves_no_file(install, tmp_path, monkeypatch):
    install("coreml", refuse_empty_past)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(RuntimeError, match="zero elements"):
        tiny_trial(ACCELERATORS["coreml"], "int8")
    assert not any(tmp_path.iterdir())


def test_named_accelerator_fails_before_its_model_is_looked_for_and_is_tried_again(install, tiny):
    install("cuda", starts=lambda: False)
    for name in "no such folder", tiny:
        with pytest.raises(tm.TickmindError, match=r"cuda failed its trial.*driver"):
            start(name, backend="cuda")
    assert not standard_was_built()
    install("cuda", takes_work=False)
    assert start(tiny, backend="cuda").runtime.backend == "cuda"


def test_build_of_an_accelerator_that_lost_is_deleted(install, tiny):
    install("cuda", wrong_when_large)
    assert "scores are wrong" in start(tiny).reasons["cuda"]
    assert (formats_built(), standard_was_built()) == (["onnx"], True)
    assert not any(cache_folder().glob("models/*-partial"))


@pytest.mark.parametrize("first_for_trial", [False, True])
def test_build_that_the_user_fetched_outlives_a_lost_trial(install, own_tiny, first_for_trial):
    for for_trial in first_for_trial, False:
        ensure_built(str(own_tiny), "int8", lambda *_: None, pytest.fail, "onnx-standard", for_trial=for_trial)
    (own_tiny / "config.json").write_bytes((own_tiny / "config.json").read_bytes() + b" ")  # so it is built again
    install("cuda", wrong_when_large)
    assert start(own_tiny).runtime.backend == "cpu"
    assert sorted(formats_built()) == ["onnx", "onnx-standard"]


def test_winner_keeps_the_build_that_it_shares_with_a_loser(install, tiny, tmp_path):
    install("tensorrt")
    (file := tmp_path / "trials.json").write_text(json.dumps({"chosen": "cuda", "slower": {"tensorrt": "slow"}}))
    candidates = Loader(tm.LocalModel(tiny, threads=1), lambda *_: None, pytest.fail).candidates()
    assert choose(candidates, file).runtime.backend == "cuda"
    assert formats_built() == ["onnx-standard"]


def test_tiny_trial_that_took_the_process_down_twice_is_not_made_again(tiny, tmp_path):
    floor = Loader(tm.LocalModel(tiny, threads=1), lambda *_: None, pytest.fail).candidates()[-1]
    candidates, file = (
        [BackendCandidate("gpu", pytest.fail, build=pytest.fail, tiny_trial=sys.exit), floor],
        tmp_path / "trials.json",
    )
    unwritable = candidates[0]._replace(tiny_trial=(tmp_path / "absent").read_text)
    assert "could not be built" in choose([unwritable, floor], file).reasons["gpu"]  # which is not held against it
    for _ in range(2):
        with pytest.raises(SystemExit):
            choose(candidates, file)
    assert "never ended" in choose(candidates, file).reasons["gpu"]


def test_waiting_for_another_process_to_build_is_reported(tiny):
    folder = ensure_built(str(tiny), "int8", lambda *_: None, pytest.fail).folder
    folder.rename(aside := folder.with_name("aside"))
    (other := FileLock(f"{folder}.lock")).acquire()

    def finish_the_other_build(stage, share):
        aside.rename(folder)
        other.release()

    assert ensure_built(str(tiny), "int8", finish_the_other_build, pytest.fail).folder == folder


def test_cuda_that_pip_installed_is_loaded_before_the_session(install, tiny, monkeypatch):
    loaded = []
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: loaded.append("cudart"))
    install("cuda", starts=lambda: bool(loaded))
    assert start(tiny, backend="cuda").runtime.backend == "cuda"


def test_qnn_is_registered_once_and_reached_through_its_device(install, tiny, monkeypatch):
    install("qnn")
    libraries, added, npu = [], [], SimpleNamespace(ep_name=QNN)
    stand_in_plugin = SimpleNamespace(
        __spec__=ModuleSpec("onnxruntime_qnn", None), get_library_path=lambda: "qnn", get_qnn_htp_path=lambda: "htp"
    )
    monkeypatch.setitem(sys.modules, "onnxruntime_qnn", stand_in_plugin)
    monkeypatch.setattr(onnxruntime, "register_execution_provider_library", lambda *pair: libraries.append(pair))
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU, *dict(libraries)])
    monkeypatch.setattr(onnxruntime, "get_ep_devices", lambda: [SimpleNamespace(ep_name=CPU), *[npu] * len(libraries)])
    monkeypatch.setattr(onnxruntime.SessionOptions, "add_provider_for_devices", lambda _, *given: added.append(given))
    assert start(tiny, backend="qnn").runtime.backend == "qnn"
    assert (libraries, added) == ([(QNN, "qnn")], [([npu], {"backend_path": "htp"})] * 2)


@pytest.mark.parametrize(("machine", "copies"), [("arm64", 0), ("aarch64", 0), ("ARM64", 0), ("AMD64", 1)])
def test_shipped_model_gets_a_signed_copy_only_on_x86(tiny, tmp_path, monkeypatch, machine, copies):
    def stand_in_session(graph, *arguments, **options):
        """The probe, which is the one graph given as bytes, sums without saturating."""
        if isinstance(graph, bytes):
            return SimpleNamespace(run=lambda _, inputs: [inputs["x"].astype(int) @ np.full((64, 64), 127)])
        return RealSession(graph, *arguments, **options)

    convert(str(tiny), "onnx", "int8", tmp_path / "shipped", lambda *_: None, pytest.fail, gptq=False)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(onnxruntime, "InferenceSession", stand_in_session)
    start(tmp_path / "shipped")
    assert len(all_built()) == copies
