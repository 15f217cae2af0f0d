"""The log probabilities of continuations, from the built graph."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tickmind.convert.tree import Tree
from tickmind.inference.local.network import Feed, Logits, Memory, Network, log_shares

PASS_TOKENS = 256
"""A pass is closed once it holds this many. The kernels are at full speed long before, and attention is quadratic."""

Tokens = Sequence[int]
Item = tuple[Tokens, Sequence[Tokens]]
"""A context of at least one token, and its continuations."""


class Scorer:
    """A past is the keys and values of a prefix as one page, computed once and only read from then on."""

    def __init__(self, network: Network) -> None:
        self._network, self.no_past = network, network.memory(1, 0)

    def prefill(self, tokens: Tokens, past: Memory) -> Memory:
        """The past, extended by these tokens."""
        self._network.check_length(past.shape[3] + len(tokens))
        for start in range(0, len(tokens), PASS_TOKENS):
            tree = Tree()
            path = tree.add(tokens[start : start + PASS_TOKENS])
            past = np.concatenate((past, self._run(past, tree, path[-1:], keep=True)[1]), 3)
        return past

    def score(self, past: Memory, items: Sequence[Item]) -> list[list[NDArray[np.float32]]]:
        """For each item and each of its continuations, the log probability of every token."""
        for context, continuations in items:
            self._network.check_length(past.shape[3] + len(context) + max(map(len, continuations)))
        scores: dict[int, list[NDArray[np.float32]]] = {}
        tree, paths = Tree(), {}
        for index in sorted(range(len(items)), key=lambda i: tuple(items[i][0])):  # neighbours share the most
            context, continuations = items[index]
            end = tree.add(context)[-1]
            # A continuation's last token is only predicted, so it needs no node.
            paths[index] = [([end, *tree.add(tokens[:-1], end)], tokens) for tokens in continuations]
            if len(tree) >= PASS_TOKENS or len(scores) + len(paths) == len(items):
                scores |= self._read(past, tree, paths)
                tree, paths = Tree(), {}
        return [scores[index] for index in range(len(items))]

    def _read(
        self, past: Memory, tree: Tree, paths: dict[int, list[tuple[list[int], Tokens]]]
    ) -> dict[int, list[NDArray[np.float32]]]:
        rows = sorted({node for item in paths.values() for nodes, _ in item for node in nodes})
        logits = log_shares(self._run(past, tree, rows)[0])
        scores = {}
        for index, item in paths.items():
            scores[index] = [logits[np.searchsorted(rows, nodes), tokens] for nodes, tokens in item]
        return scores

    def _run(self, past: Memory, tree: Tree, rows: list[int], *, keep: bool = False) -> tuple[Logits, Memory]:
        return self._network.run(past, [Feed(tree, rows, [0], past.shape[3])], keep=keep)[0]
