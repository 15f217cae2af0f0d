"""A converted model against the checkpoint that it came from."""

import math
import random
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tickmind.convert import formats, samples
from tickmind.convert.built import Warn
from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.files import MANIFEST_FILE
from tickmind.convert.manifest import Manifest, damaged_files, read_manifest
from tickmind.convert.progress import Bar, Watcher
from tickmind.convert.reference import last_states
from tickmind.convert.source import locate
from tickmind.decision.decision import Decision
from tickmind.errors import ModelError, TickmindError
from tickmind.evaluate import operators
from tickmind.evaluate.networks import MlxNetwork, ReferenceNetwork
from tickmind.inference.local.backends.loader import Loader, need_llama
from tickmind.inference.local.decider import Decider
from tickmind.inference.local.network import Feed, Logits, Network, squared_error
from tickmind.inference.local_model import LocalModel
from tickmind.inference.model import ModelAnswer, Outcome, Query

_CELLS = 100


class Tolerance(NamedTuple):
    """What rounding to a precision may cost.

    Another choice than the checkpoint's is a near tie if the checkpoint finds its own at most so many times as likely.
    """

    max_mse: float
    token_tie: float
    action_tie: float
    """Wider, since calibration stretches small gaps between scores, and their noise with them."""


# Sound conversions of SmolLM2-135M have errors of 0.002 at 8 bits and up to 0.09 at 4. A lost matrix adds about 0.04,
# which shows only at 8. Both precisions turn some actions that the checkpoint favours threefold.
TOLERANCES = {
    "fp32": Tolerance(max_mse=0.001, token_tie=1.01, action_tie=1.01),
    "fp16": Tolerance(max_mse=0.001, token_tie=1.1, action_tie=1.5),
    "int8": Tolerance(max_mse=0.01, token_tie=1.5, action_tie=10),
    "int4": Tolerance(max_mse=0.2, token_tie=10, action_tie=10),
}


class Requirements(NamedTuple):
    targets: Sequence[str]
    decisions: Sequence[Decision]
    max_mse: float | None
    """With none, that of the precision."""
    max_divergence: float
    min_agreement: float


class CheckResult(NamedTuple):
    name: str
    passed: bool
    finding: str


def verify(
    model: LocalModel, source: str | None, requirements: Requirements, watch: Watcher, warn: Warn
) -> Iterator[CheckResult]:
    """`model` names the converted folder. A check that leaves nothing to run ends the list."""
    folder = Path(model.name)
    if not (folder / MANIFEST_FILE).exists():
        raise ModelError(f"it has no {MANIFEST_FILE}, so it is not a folder that `tickmind convert` has finished")
    manifest = read_manifest(folder)
    if manifest.format not in formats.WRITERS:
        raise ModelError(
            f"a model in the format {manifest.format} cannot be checked here; only its own runtime runs it"
        )
    if not (tolerance := TOLERANCES.get(manifest.precision)):
        raise ModelError(f"its precision is {manifest.precision}; expected one of {', '.join(TOLERANCES)}")
    if requirements.max_mse is not None:
        tolerance = tolerance._replace(max_mse=requirements.max_mse)
    if requirements.targets and manifest.format not in (formats.PAGED, formats.STANDARD):
        raise ModelError(f"a target is for ONNX, and this is {manifest.format}")
    if manifest.format == formats.GGUF:
        need_llama()
    checkpoint = _checkpoint(source or manifest.source, manifest, watch)
    damaged = damaged_files(folder, manifest)
    yield CheckResult(
        "files", not damaged, f"damaged or missing: {', '.join(damaged)}" if damaged else "all checksums hold"
    )
    if damaged:
        return
    for target in requirements.targets:
        faults = operators.faults(folder, target)
        yield CheckResult("operators", not faults, "; ".join(faults) or f"{target} lists them all")
    try:
        runtime, network, chat = _open(model, manifest, watch, warn)
    except TickmindError:
        raise
    except Exception as error:
        yield CheckResult("operators", False, f"the runtime refuses it: {error}")
        return
    yield CheckResult("operators", True, f"it loads on the back end {runtime}")
    true_chat = Chat(FileTokenizer(checkpoint.folder), checkpoint.chat_settings())
    ours, theirs = (samples.prompts("checking", each) for each in (chat, true_chat))
    same = sum(a == b for a, b in zip(ours, theirs, strict=True))
    yield CheckResult("tokenizer", same == len(theirs), f"{same} of {len(theirs)} prompts give the same tokens")
    yield from _compare(network, checkpoint, theirs, tolerance, requirements.max_divergence, watch)
    deciders = Decider(network, chat), Decider(ReferenceNetwork(checkpoint), true_chat)
    for decision in requirements.decisions:
        yield _agreement(decision, deciders, tolerance.action_tie, requirements.min_agreement)


def _checkpoint(source: str, manifest: Manifest, watch: Watcher) -> Checkpoint:
    try:
        checkpoint = Checkpoint(locate(source, watch, manifest.revision or None if source == manifest.source else None))
    except ModelError as error:
        raise ModelError(f"its checkpoint {source} cannot be had: {error}; name it with --source") from None
    if checkpoint.shape != manifest.shape:
        raise ModelError(f"{source} has another shape, so the model was not converted from it")
    return checkpoint


def _open(model: LocalModel, manifest: Manifest, watch: Watcher, warn: Warn) -> tuple[str, Network, Chat]:
    if manifest.format == formats.MLX:
        folder = Path(model.name)
        return "mlx", MlxNetwork(folder, manifest.shape.context_tokens), Chat(FileTokenizer(folder), manifest.chat)
    return Loader(model, watch, warn).candidates()[-1].load()[:3]


def _compare(
    network: Network,
    checkpoint: Checkpoint,
    prompts: list[list[int]],
    tolerance: Tolerance,
    max_divergence: float,
    watch: Watcher,
) -> Iterator[CheckResult]:
    """A position that prompts share counts once. Every second pass takes the attention that speech does."""
    trees, errors, differing, diverging, count = samples.trees(prompts), 0.0, 0, 0, 0
    with Bar(watch=watch, stage="checking", total=checkpoint.shape.layers + len(trees), unit="step") as bar:
        states = last_states(checkpoint, trees, partial(bar.update, 1))
        for tree, history in zip(trees, cycle([None, ()])):
            truth = states[count : count + len(tree)] @ checkpoint.tensor(checkpoint.shape.head).T
            count += len(tree)
            feed = Feed(tree, range(len(tree)), [0], 0, history)
            ((logits, _),) = network.run(network.memory(1, 0), [feed], keep=False)
            errors += squared_error(logits, truth) * len(tree)
            differing += other_tokens(logits, truth, tie=1)
            diverging += other_tokens(logits, truth, tolerance.token_tie)
            bar.update(1)
    error, divergence = errors / count, diverging / count
    finding = f"{error:.2g} on the logits, in each row's standard deviations (limit {tolerance.max_mse:g})"
    yield CheckResult("mean squared error", error <= tolerance.max_mse, finding)
    finding = (
        f"the top token differs at {differing / count:.1%} of {count:,} positions in {len(prompts)} prompts, "
        f"and at {divergence:.1%} without near ties (limit {max_divergence * 100:g}%)"
    )
    yield CheckResult("token divergence", divergence <= max_divergence, finding)


def other_tokens(logits: Logits, truth: Logits, tie: float) -> int:
    """In how many rows the true top token is over `tie` times as likely as the one that `logits` put first."""
    gaps = truth.max(1) - truth[np.arange(len(truth)), logits.argmax(1)]
    return int(np.count_nonzero(gaps > math.log(tie)))


def agrees(answer: Outcome, truth: Outcome, tie: float) -> bool:
    """Whether the true action is at most `tie` times as likely as the answer's. The answer's own doubt is no excuse."""
    if not (isinstance(answer, ModelAnswer) and isinstance(truth, ModelAnswer) and truth.probabilities):
        return False
    return truth.probabilities[truth.action] <= tie * truth.probabilities[answer.action]


def _agreement(decision: Decision, deciders: Sequence[Decider], tie: float, least: float) -> CheckResult:
    grid = decision._grid
    if grid.texts:
        raise ModelError(f"{decision.name} has a text feature, so it has no list of cells to compare on")
    rng = random.Random(0)
    cells = range(grid.size) if grid.size <= _CELLS else {rng.randrange(grid.size) for _ in range(_CELLS)}
    queries = [Query(grid.describe(cell), None) for cell in cells]
    pairs = list(zip(*(decider.answer(decision._prompt_spec, queries) for decider in deciders), strict=True))
    same, near = (sum(agrees(answer, truth, factor) for answer, truth in pairs) for factor in (1, tie))
    finding = f"the same action in {same} of {len(cells)} cells, and in {near} with near ties (limit {least:.0%})"
    return CheckResult(f"decision {decision.name}", near >= least * len(cells), finding)
