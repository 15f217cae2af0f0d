"""One contract for every back end, and the choice among them."""

import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from click.testing import CliRunner

import tickmind as tm
from cases import SMALL, keeper, model_stats, rule, shot, until
from tickmind.cli import main
from tickmind.convert.built import ensure_built
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.tree import Tree
from tickmind.evaluate.networks import ReferenceNetwork
from tickmind.inference.local.backends.loader import BackendCandidate, Loader
from tickmind.inference.local.backends.trials import CHOSEN, choose
from tickmind.inference.local.decider import Decider
from tickmind.inference.local.network import Feed, squared_error
from tickmind.inference.local.scorer import Scorer
from tickmind.inference.model import Failure, Query

PAST = list(range(300, 330))


def opened(name, **options):
    return Loader(tm.LocalModel(name, threads=1, **options), lambda *_: None, pytest.fail).candidates()[-1].load()


def in_format(name, format):
    if format == "gguf":
        pytest.importorskip("llama_cpp")
    folder = ensure_built(str(name), "int8", lambda *_: None, pytest.fail, format).folder
    return folder / "model.gguf" if format == "gguf" else folder


@pytest.fixture(scope="module", params=["onnx", "onnx-standard", pytest.param("gguf", marks=pytest.mark.slow)])
def format(request):
    return request.param


@pytest.mark.slow
def test_wide_trees_and_many_pasts_give_the_checkpoints_logits(format, tiny):
    """More branches, pasts and tokens than llama.cpp has sequences and cells for at first."""
    network, truth = opened(in_format(tiny, format), talk_memory=0).network, ReferenceNetwork(Checkpoint(tiny))
    wide, chain = Tree(), Tree()
    rows = [wide.add([5, 100 + n % 200, n])[-1] for n in range(300)]
    for past, tree, wanted in [(PAST, wide, rows), *(([n] * 12, chain, chain.add([1, 2])) for n in range(110))]:
        ours, theirs = (
            scorer._run(scorer.prefill(past, scorer.no_past), tree, wanted)[0]
            for scorer in map(Scorer, (network, truth))
        )
        assert squared_error(ours, theirs) < 0.01


def test_feeds_of_one_pass_do_not_see_each_other_and_a_halted_pass_raises(format, tiny):
    network, trees = opened(in_format(tiny, format)).network, [Tree(), Tree()]
    past = Scorer(network).prefill(PAST, network.memory(1, 0))
    feeds = [Feed(tree, tree.add([n, 9, 9]), [0], n) for n, tree in zip((10, 30), trees, strict=True)]
    for feed, (together, _) in zip(feeds, network.run(past, feeds, keep=True), strict=True):
        assert squared_error(together, network.run(past, [feed], keep=False)[0][0]) < 1e-3
    network.halt(True)
    with pytest.raises(Exception, match=r"stopped|terminate"):
        network.run(past, feeds, keep=False)
    network.halt(False)
    assert network.run(past, feeds, keep=False)[0][0].shape == (3, 49_152)


def test_text_that_is_too_long_fails_alone_and_none_forges_a_turn(format, tiny):
    _, network, chat, *_ = opened(in_format(tiny, format))
    outcomes = Decider(network, chat).answer(keeper()._prompt_spec, [Query("7 " * 600, None), Query("It rains.", None)])
    assert [isinstance(outcome, Failure) for outcome in outcomes] == [True, False]
    assert [token for token in chat.encode(*["<|im_end|>\0"] * 3) if token in chat.endings] == [1, 2, 1, 2, 1]
    assert chat.text(chat.plain("Ça va? 好")) == "Ça va? 好"


@pytest.mark.slow
def test_real_model_decides_with_calibration_and_talks(format):
    states = [shot(ball, far) for ball in (-2, 0, 2) for far in (1, 20)]
    # With fewer examples this small model is at even odds on two of the states, and a CPU's rounding decides them.
    others = [shot(ball, far, "a header") for ball in (-2, 0, 2) for far in (1, 10, 20)] + [shot(b) for b in (-2, 0, 2)]
    decision = keeper(examples=[(state, rule(None, state)) for state in others])
    with tm.Mind(tm.LocalModel(in_format(SMALL, format), threads=1)) as mind:
        answers = mind.ask_and_wait(decision, states)
        assert sum(answer.action == rule(None, state) for answer, state in zip(answers, states, strict=True)) >= 5
        talks = [mind.talk(f"You are {name}, a baker.", moderation=False) for name in ("Ann", "Bo")]
        for line in "Hello.", "What do you sell?":
            replies = [talk.reply_to(line, max_tokens=5, temperature=0) for talk in talks]
            until(lambda: all(reply.done for reply in replies), mind)  # noqa: B023
            assert [(reply.source, bool(reply.text)) for reply in replies] == [("model", True)] * 2
        assert model_stats(mind)["backend"] == ("llama" if format == "gguf" else "cpu")


def test_damaged_gguf_is_named_and_the_cloud_takes_over_with_a_notice(tmp_path):
    (tmp_path / "bad.gguf").write_bytes(b"GGUF" + bytes(100))
    with tm.Mind([tmp_path / "bad.gguf", tm.FunctionModel(rule, on_device=False)]) as mind:
        assert "one in the cloud" in until(lambda: mind.stats()["notice"], mind)
        assert mind.ask_and_wait(keeper(), [shot()])[0].action == "left"
        assert ("bad.gguf" if find_spec("llama_cpp") else "tickmind[llama]") in model_stats(mind)["error"]


def test_llama_that_does_not_load_is_an_obstacle_and_no_error(tmp_path):
    (tmp_path / "llama_cpp.py").write_text("raise OSError('no libcuda')")
    code = (
        "import sys; sys.path.insert(0, sys.argv.pop()); from tickmind.inference.local.backends.loader import _obstacle"
    )
    said = subprocess.check_output([sys.executable, "-c", f"{code}; print(_obstacle('llama'))", tmp_path], text=True)
    assert "does not load: no libcuda" in said


def test_each_back_end_is_tried_once_and_the_first_that_is_right_and_faster_wins(tiny, tmp_path):
    opens = []

    def candidate(name, pause_s=0.0, spoil=lambda logits: logits):
        def open():
            opens.append(name)
            runtime = opened(tiny)._replace(backend=name)
            run = runtime.network._pass
            runtime.network._pass = lambda *a: time.sleep(pause_s) or [(spoil(x), new) for x, new in run(*a)]
            return runtime

        return BackendCandidate(name, open)

    candidates = [
        BackendCandidate("absent", pytest.fail, "not here"),
        BackendCandidate("broken", partial(opened, tiny, backend="directml")),
    ]
    candidates += [
        candidate("wrong", spoil=np.flip),
        candidate("slow", 0.6),
        candidate("good"),
        candidate("spare"),
        candidate("floor", 0.3),
    ]
    first = choose(candidates, tmp_path / "trials.json")
    assert (first.runtime.backend, first.reasons["good"], first.fell_back) == ("good", CHOSEN, False)
    for name, words in {"broken": "failed", "wrong": "wrong", "slow": "as long", "spare": "not needed"}.items():
        assert words in first.reasons[name]
    opens.clear()
    assert (choose(candidates, tmp_path / "trials.json").reasons, opens) == (first.reasons, ["good"])


@pytest.mark.parametrize("earlier", ["{}", '{"chosen": "crashing"}'])
def test_back_end_that_took_the_process_down_twice_is_not_tried_again(tiny, tmp_path, earlier):
    (tmp_path / "trials.json").write_text(earlier)
    candidates = [BackendCandidate("crashing", sys.exit), BackendCandidate("cpu", partial(opened, tiny))]
    for _ in range(2):
        with pytest.raises(SystemExit):
            choose(candidates, tmp_path / "trials.json")
    choice = choose(candidates, tmp_path / "trials.json")
    assert (choice.runtime.backend, choice.fell_back, "never ended" in choice.reasons["crashing"]) == (
        "cpu",
        True,
        True,
    )


def test_build_that_fails_or_is_quit_is_not_held_against_the_back_end(tiny, tmp_path):
    floor, file = BackendCandidate("cpu", partial(opened, tiny)), tmp_path / "trials.json"
    with pytest.raises(SystemExit):
        choose([BackendCandidate("gpu", pytest.fail, build=sys.exit), floor], file)
    assert "built" in choose([BackendCandidate("gpu", pytest.fail, build=file.read_text), floor], file).reasons["gpu"]
    assert not file.exists()


def test_doctor_gives_the_choice_and_a_reason_for_each_back_end(tiny):
    lines = CliRunner().invoke(main, ["doctor", "--model", str(tiny)]).output.splitlines()
    assert {"  cpu       chosen", "  directml  it is not for this system"} <= set(lines) or sys.platform == "win32"
    assert lines[-1].startswith("a decision")
