"""Passes for one speaker on onnxruntime's `GroupQueryAttention`, which reads a past in one piece and adds to it.

The operator widens a head's keys anew for each query head that shares it. So those query heads are given as more rows
of one head. Each row must bring a key and a value, so the tokens' own are repeated, and the mask hides the repeats.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnxruntime import OrtValue

from tickmind.convert.shape import Shape
from tickmind.convert.tree import Tree, shared_length
from tickmind.inference.local.network import Feed, Logits, Memory

_ROOM_STEP = 256  # the operator's scratch memory grows with the room, so that stays close to the need
_HIDDEN = -6e4

Inputs = dict[str, NDArray[Any]]


class FusedAttention:
    """It holds a copy of the last speaker's keys and values, and brings that up to date from the pages."""

    def __init__(
        self, session: Any, shape: Shape, names: Sequence[str], allocate: Callable[[int, int], Memory], no_pages: Inputs
    ) -> None:
        self._session, self._shape, self._names, self._allocate = session, shape, names, allocate
        self._group, self._no_pages = shape.heads // shape.kv_heads, no_pages
        self._held, self._tokens, self._binding = allocate(1, 0), list[int](), session.io_binding()
        (one_token := Tree()).add([0])
        idle = {f"held_{name}": each for name, each in zip(names, self._by_name(allocate(1, self._group)), strict=True)}
        self.unused_inputs = self._inputs(one_token, 0) | idle | {"is_paged": np.array(True)}
        """For a pass on the pages alone. The operator takes no less than a token, whose result is dropped."""
        self.unused_inputs |= {"fused": np.zeros(1, np.int64), "unpacking": np.zeros(0, np.int64)}

    def run(
        self, memory: Memory, feed: Feed, tokens: Inputs, pages: Inputs | None, options: Any
    ) -> tuple[Logits, Memory]:
        """`tokens` begin with the feed's. Any others attend to the `pages`. Returns all logits, and the feed's page."""
        assert feed.history is not None
        tree, past = feed.tree, feed.past
        self._make_room(past + self._group * len(tree))
        self._catch_up(memory, feed.pages, feed.history)
        inputs = tokens | self._inputs(tree, past) | {"is_paged": np.array(pages is not None)} | (pages or {})
        logits = np.empty((len(tokens["rows"]), self._shape.vocabulary), np.float32)
        self._bind(inputs)
        self._binding.bind_ortvalue_output("logits", OrtValue.ortvalue_from_numpy(logits))
        try:
            self._session.run_with_iobinding(self._binding, options)
        finally:
            if pages:  # the binding only points at them
                self._bind(self._no_pages)
        in_line = takewhile(lambda node: tree.parents[node] == node - 1, range(len(tree)))
        self._tokens += [tree.tokens[node] for node in in_line]
        return logits, self._held[:, :, :, past : past + len(tree)].copy()

    def _bind(self, inputs: Inputs) -> None:
        for name, value in inputs.items():
            self._binding.bind_cpu_input(name, value)

    def _make_room(self, tokens: int) -> None:
        room = -(-tokens // _ROOM_STEP) * _ROOM_STEP
        if room <= self._held.shape[3] <= 2 * room + _ROOM_STEP:
            return
        self._held, self._tokens, self._binding = self._allocate(1, room), [], self._session.io_binding()
        self._bind(self._no_pages)
        for name, array in zip(self._names, self._by_name(self._held), strict=True):
            value = OrtValue.ortvalue_from_numpy(array)
            self._binding.bind_ortvalue_input(f"held_{name}", value)
            self._binding.bind_ortvalue_output(f"now_held_{name}", value)

    def _catch_up(self, memory: Memory, pages: Sequence[int], history: Sequence[int]) -> None:
        done, page_tokens = shared_length(self._tokens, history), memory.shape[3]
        self._tokens = list(history)
        while done < len(history):
            page, start = divmod(done, page_tokens)
            count = min(page_tokens - start, len(history) - done)
            self._held[:, :, 0, done : done + count] = memory[:, :, pages[page], start : start + count]
            done += count

    def _inputs(self, tree: Tree, past: int) -> Inputs:
        count, total = len(tree), past + self._group * len(tree)
        mask = np.zeros((count, total), self._held.dtype)
        mask[:, past:] = _HIDDEN
        mask[:, past : past + count][tree.visibility()] = 0
        packing, unpacking = _packing(count, self._shape.kv_heads, self._group)
        return {
            "fused": np.array([count], np.int64),
            "packing": packing,
            "unpacking": unpacking,
            "fused_mask": np.tile(mask, (1, 1, self._group, 1)),
            "last": np.array([total - 1], np.int32),
            "total": np.array(total, np.int32),
        }

    @staticmethod
    def _by_name(held: Memory) -> list[Memory]:
        """Each layer's keys and values, as [1, kv heads, room, head size]."""
        return [each[None, :, 0] for each in held]


@lru_cache(maxsize=128)
def _packing(count: int, kv_heads: int, group: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The order in which the operator takes the tokens' heads, and the order that puts its results back.

    A token has its query heads, then its keys and then its values. The operator's rows go by place in the group and
    then by token, and each has a query, a key and a value for every kv head.
    """
    heads = np.arange(count * kv_heads * (group + 2), dtype=np.int64).reshape(count, -1)
    queries = heads[:, : kv_heads * group].reshape(count, kv_heads, group).transpose(2, 0, 1)
    keys_and_values = np.broadcast_to(heads[:, kv_heads * group :], (group, count, 2 * kv_heads))
    results = np.arange(group * count * kv_heads, dtype=np.int64).reshape(group, count, kv_heads)
    return np.concatenate((queries, keys_and_values), axis=2).ravel(), results.transpose(1, 2, 0).ravel()
