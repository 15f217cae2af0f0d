"""Token sequences packed as a prefix tree, so that what they share is computed once."""

from collections.abc import Sequence
from itertools import takewhile
from operator import eq

import numpy as np
from numpy.typing import NDArray

ROOT = -1


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """Of the prefix that both have."""
    return sum(takewhile(bool, map(eq, one, other)))


class Tree:
    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self.parents: list[int] = []
        self._children: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def add(self, tokens: Sequence[int], below: int = ROOT) -> list[int]:
        """Hangs the tokens below a node, and returns the node of each."""
        path = []
        for token in tokens:
            node = self._children.setdefault((below, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.depths.append(0 if below == ROOT else self.depths[below] + 1)
                self.parents.append(below)
            path.append(below := node)
        return path

    def visibility(self) -> NDArray[np.bool_]:
        """Row i is true for node i and its ancestors."""
        visible = np.eye(len(self), dtype=np.bool_)
        for node, parent in enumerate(self.parents):
            if parent != ROOT:
                visible[node] |= visible[parent]
        return visible

    def path(self, node: int) -> list[int]:
        """The nodes from the top down to that one."""
        nodes = []
        while node != ROOT:
            nodes.append(node)
            node = self.parents[node]
        return nodes[::-1]

    def leaves(self) -> list[int]:
        return sorted(set(range(len(self))) - set(self.parents))
