"""Speculative decoding: guesses at the next tokens, which one pass checks, and a measure of whether that pays."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tickmind.convert.tree import Tree
from tickmind.inference.local.block_manager import BlockManager
from tickmind.inference.local.network import Network

DRAFT_TOKENS = 4
_LONGEST_MATCH, _SHORTEST_MATCH = 4, 2
_CHUNK_TOKENS = 64
_TRIAL_STEPS = 12
_FIRST_PAUSE, _LONGEST_PAUSE = 256, 16_384  # steps


class Drafter(Protocol):
    def guess(self, tokens: Sequence[int], most: int) -> list[int]: ...


class PromptLookup:
    """What followed the last few tokens when they last came up. Names, prices and quotations come up again."""

    def guess(self, tokens: Sequence[int], most: int) -> list[int]:
        array = np.array(tokens)
        ends, found = np.arange(len(array) - 1), None
        for length in range(1, _LONGEST_MATCH + 1):
            ends = ends[ends >= length - 1]
            ends = ends[array[ends - length + 1] == array[-length:][0]]
            if not len(ends):
                break
            found = int(ends[-1]) if length >= _SHORTEST_MATCH else None
        return [] if found is None else list(tokens[found + 1 : found + 1 + most])


class DraftModel:
    def __init__(self, network: Network, size_bytes: float) -> None:
        self._network, self._block_manager = network, BlockManager(network, size_bytes)

    def guess(self, tokens: Sequence[int], most: int) -> list[int]:
        """While it is still reading a long prompt, a piece in each step, it has no guess."""
        table, sequence = self._block_manager.open(tokens[:-1], len(tokens) + most), list(tokens)
        assert table
        try:
            while len(sequence) < len(tokens) + most:
                tree = Tree()
                chunk = sequence[table.length : table.length + _CHUNK_TOKENS]
                path = tree.add(chunk)
                feed = table.feed(tree, path[-1:])
                ((logits, new),) = self._network.run(self._block_manager.memory, [feed], keep=True)
                self._block_manager.extend(table, chunk, new)
                if table.length < len(sequence):
                    break
                sequence.append(int(logits.argmax()))
        finally:
            self._block_manager.close(table)
        return sequence[len(tokens) :]


class DraftGain:
    """Tokens a second with drafts, over those without. Each time that it is under 1, drafts pause twice as long."""

    def __init__(self) -> None:
        self.ratio: float | None = None
        self._plain_s = self._trial_s = 0.0
        self._trial_tokens = self._trial_steps = 0
        self._pause_left, self._next_pause = 2, _FIRST_PAUSE

    @property
    def is_on(self) -> bool:
        return self._pause_left <= 0

    @property
    def pays(self) -> bool:
        return self.ratio is None or self.ratio >= 1

    def note(self, took_s: float, tokens: int, *, drafted: bool) -> None:
        if not drafted:
            self._plain_s = 0.7 * (self._plain_s or took_s) + 0.3 * took_s
            self._pause_left -= 1
            return
        self._trial_s, self._trial_tokens = self._trial_s + took_s, self._trial_tokens + tokens
        self._trial_steps += 1
        if self._trial_steps == _TRIAL_STEPS:
            self.ratio = self._trial_tokens * self._plain_s / self._trial_s
            self._trial_s, self._trial_tokens, self._trial_steps = 0.0, 0, 0
            self._pause_left = 1 if self.pays else self._next_pause  # one plain step keeps the comparison fresh
            self._next_pause = _FIRST_PAUSE if self.pays else min(2 * self._next_pause, _LONGEST_PAUSE)
