"""Speculative decoding: guesses at the next tokens, which one pass checks, and a measure of whether that pays."""

import heapq
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from tickmind.convert.tree import Tree
from tickmind.inference.local.block_manager import BlockManager
from tickmind.inference.local.network import Logits, Network

DRAFT_TOKENS = 3
"""A pass is bound by reading the weights, so up to four tokens cost hardly more than one."""
_CHUNK_TOKENS = 64
_TRIAL_STEPS = 32
_FIRST_PAUSE, _LONGEST_PAUSE = 256, 16_384  # steps

_MAX_CONTEXTS, _FOLLOWERS = 50_000, 8
_NEAR_BEST = 3.0  # in logits
_TRUST_IN_SHORTER = 0.5, 1.0, 1.0
"""For no token before, one and two: how many of its own observations the next shorter context is worth."""
_REPEAT_CHANCES = 0.1, 0.35, 0.55, 0.7
"""That the text goes on as it did before, after one to four tokens that match."""
_LEAST_CHANCE = 0.02


class Drafter(Protocol):
    def guess(self, tokens: Sequence[int], most: int) -> list[list[int]]:
        """Ways in which the text may go on. Together they have at most that many tokens, counting shared ones once."""

    def learn(self, before: Sequence[int], logits: Logits) -> None:
        """What the model has made of a text that ends in those tokens."""


class LookupDrafter:
    """It needs no second model. It guesses from what followed the last few tokens earlier in the text, as names and
    prices do, and from what the model has expected after them in any reply (token recycling: Luo et al., 2024).
    """

    def __init__(self) -> None:
        self._followers = LRUCache[Hashable, tuple[int, Counter[int]]](_MAX_CONTEXTS)
        """By the last tokens: how often they were seen, and the summed probabilities of the likeliest next ones."""

    def learn(self, before: Sequence[int], logits: Logits) -> None:
        likely = np.flatnonzero(logits >= logits.max() - _NEAR_BEST)
        shares = np.exp(logits[likely] - logits[likely].max())
        best = (-shares).argsort()[:_FOLLOWERS]
        expected = dict(zip(likely[best].tolist(), (shares[best] / shares.sum()).tolist(), strict=True))
        for context in _contexts(before):
            seen, sums = self._followers.get(context) or (0, Counter())
            sums.update(expected)
            if len(sums) > 4 * _FOLLOWERS:
                sums = Counter(dict(sums.most_common(2 * _FOLLOWERS)))
            self._followers[context] = seen + 1, sums

    def guess(self, tokens: Sequence[int], most: int) -> list[list[int]]:
        """The likeliest paths, each one token longer than another of them."""
        text, paths = np.array(tokens), list[list[int]]()
        waiting: list[tuple[float, list[int]]] = []
        chance, path = 1.0, list[int]()
        while len(paths) < most:
            for token, share in self._next(np.concatenate((text, np.array(path, text.dtype)))).most_common(most):
                heapq.heappush(waiting, (-chance * share, [*path, token]))
            if not waiting or -waiting[0][0] < _LEAST_CHANCE:
                break
            negated, path = heapq.heappop(waiting)
            chance = -negated
            paths.append(path)
        return paths

    def _next(self, text: NDArray[np.int64]) -> Counter[int]:
        """Chances of the next token. Each longer context is mixed into those of the shorter ones."""
        chances: dict[int, float] = {}
        for context, trust in zip(_contexts(text[-2:].tolist()), _TRUST_IN_SHORTER, strict=False):
            if known := self._followers.get(context):
                seen, sums = known
                chances = {t: (sums[t] + trust * chances.get(t, 0.0)) / (seen + trust) for t in {*chances, *sums}}
        if repeat := _repeat(text):
            token, chance = repeat
            chances = {other: share * (1 - chance) for other, share in chances.items()}
            chances[token] = chances.get(token, 0.0) + chance
        return Counter(chances)


def _contexts(before: Sequence[int]) -> list[tuple[int, ...]]:
    return [(), tuple(before[-1:]), tuple(before[-2:])]


def _repeat(text: NDArray[np.int64]) -> tuple[int, float] | None:
    """What followed the longest earlier match of the text's end, and the chance that it follows again."""
    ends, found = np.arange(len(text) - 1), None
    for length, chance in enumerate(_REPEAT_CHANCES[: len(text)], 1):
        ends = ends[ends >= length - 1]
        ends = ends[text[ends - length + 1] == text[-length]]
        if not len(ends):
            break
        found = int(text[ends[-1] + 1]), chance
    return found


class DraftModel:
    def __init__(self, network: Network, size_bytes: float) -> None:
        self._network, self._block_manager = network, BlockManager(network, size_bytes)

    def learn(self, before: Sequence[int], logits: Logits) -> None:
        """It has its own knowledge."""

    def guess(self, tokens: Sequence[int], most: int) -> list[list[int]]:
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
        return [sequence[len(tokens) :]] if len(sequence) > len(tokens) else []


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
