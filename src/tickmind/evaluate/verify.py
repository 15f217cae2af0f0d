"""A converted model against the checkpoint that it came from."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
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
from tickmind.inference.local.network import Feed, Network, squared_error
from tickmind.inference.local_model import LocalModel
from tickmind.inference.model import ModelAnswer, Query

_CELLS = 100


class Requirements(NamedTuple):
    targets: Sequence[str]
    decisions: Sequence[Decision]
    max_mse: float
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
    yield from _compare(network, checkpoint, theirs, requirements, watch)
    deciders = Decider(network, chat), Decider(ReferenceNetwork(checkpoint), true_chat)
    for decision in requirements.decisions:
        yield _agreement(decision, deciders, requirements.min_agreement)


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
    network: Network, checkpoint: Checkpoint, prompts: list[list[int]], requirements: Requirements, watch: Watcher
) -> Iterator[CheckResult]:
    """A position that prompts share counts once."""
    trees, errors, differing, count = samples.trees(prompts), 0.0, 0, 0
    with Bar(watch=watch, stage="checking", total=checkpoint.shape.layers + len(trees), unit="step") as bar:
        states = last_states(checkpoint, trees, partial(bar.update, 1))
        for tree in trees:
            truth = states[count : count + len(tree)] @ checkpoint.tensor(checkpoint.shape.head).T
            count += len(tree)
            ((logits, _),) = network.run(network.memory(1, 0), [Feed(tree, range(len(tree)), [0], 0)], keep=False)
            errors += squared_error(logits, truth) * len(tree)
            differing += int(np.count_nonzero(logits.argmax(1) != truth.argmax(1)))
            bar.update(1)
    error, divergence = errors / count, differing / count
    finding = f"{error:.2g} on the logits, in each row's standard deviations (limit {requirements.max_mse:g})"
    yield CheckResult("mean squared error", error <= requirements.max_mse, finding)
    finding = f"the top token differs at {divergence:.1%} of {count:,} positions in {len(prompts)} prompts"
    yield CheckResult(
        "token divergence",
        divergence <= requirements.max_divergence,
        f"{finding} (limit {requirements.max_divergence:.0%})",
    )


def _agreement(decision: Decision, deciders: Sequence[Decider], least: float) -> CheckResult:
    grid = decision._grid
    if grid.texts:
        raise ModelError(f"{decision.name} has a text feature, so it has no list of cells to compare on")
    rng = random.Random(0)
    cells = range(grid.size) if grid.size <= _CELLS else {rng.randrange(grid.size) for _ in range(_CELLS)}
    queries = [Query(grid.describe(cell), None) for cell in cells]
    pairs = zip(*(decider.answer(decision._prompt_spec, queries) for decider in deciders), strict=True)
    same = sum(isinstance(a, ModelAnswer) and isinstance(b, ModelAnswer) and a.action == b.action for a, b in pairs)
    finding = f"the same action in {same} of {len(cells)} cells (limit {least:.0%})"
    return CheckResult(f"decision {decision.name}", same >= least * len(cells), finding)
