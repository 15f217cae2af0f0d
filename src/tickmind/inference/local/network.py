"""What a runtime must do: one pass over trees of tokens, each below a past that it only reads."""

import math
import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tickmind.convert.tree import Tree
from tickmind.errors import ModelError

Logits = NDArray[np.float32]
Memory = NDArray[Any]
"""Keys and values: by layer and kind, head, page, token of the page, and place in the head."""


class Feed(NamedTuple):
    """New tokens below a past, which is the first `past` tokens of those pages."""

    tree: Tree
    rows: Sequence[int]
    """The nodes whose logits are wanted."""
    pages: Sequence[int]
    past: int
    history: Sequence[int] | None = None
    """The past's tokens, if it will be fed again. Its result may then depend, in the last bit, on earlier passes."""

    def past_in(self, memory: Memory) -> Memory:
        """A copy, as one page."""
        own = memory.take(np.array(self.pages, np.intp), axis=2)
        joined = own.reshape(*own.shape[:2], 1, own.shape[2] * own.shape[3], own.shape[4])
        return np.ascontiguousarray(joined[:, :, :, : self.past])


class Piggyback(NamedTuple):
    """A speaker's next tokens, which can go through the weights in a pass that scores something else."""

    memory: Memory
    feed: Feed
    deliver: Callable[[tuple[Logits, Memory]], None]


class Network(ABC):
    def __init__(self, context_tokens: int, token_sizes: tuple[int, int, int], stored: DTypeLike) -> None:
        self.context_tokens, self.tokens_read = context_tokens, 0
        self._token_sizes, self._stored = token_sizes, np.dtype(stored)
        self.token_bytes = math.prod(token_sizes) * self._stored.itemsize
        self.find_piggyback: Callable[[], Piggyback | None] = lambda: None
        """Only a runtime that gains by it asks."""

    @abstractmethod
    def halt(self, halted: bool) -> None:
        """From any thread. While halted, a pass raises as soon as it can."""

    @abstractmethod
    def _pass(self, memory: Memory, feeds: Sequence[Feed], keep: bool) -> list[tuple[Logits, Memory]]: ...

    def check_length(self, tokens: int) -> None:
        if tokens > (most := self.context_tokens):
            raise ModelError(f"the prompt is too long: {tokens:,} tokens, and the model takes {most:,}; shorten it")

    def memory(self, pages: int, page_tokens: int) -> Memory:
        """Zeros that the system commits as they are written. NumPy's own come in huge pages, all at the first write."""
        sizes = *self._token_sizes[:2], pages, page_tokens, self._token_sizes[2]
        return np.ndarray(sizes, self._stored, mmap.mmap(-1, max(math.prod(sizes) * self._stored.itemsize, 1)))

    def run(self, memory: Memory, feeds: Sequence[Feed], *, keep: bool) -> list[tuple[Logits, Memory]]:
        """For each feed, the logits of its rows and, to `keep`, its tokens' keys and values as one page."""
        self.tokens_read += sum(len(feed.tree) for feed in feeds)
        results = self._pass(memory, feeds, keep)
        if not all(np.isfinite(logits).all() for logits, _ in results):
            # In a page, such values would spoil every pass that so much as masks them.
            raise ModelError("its scores are not numbers")
        return results


class TokenFeed(NamedTuple):
    """A `Feed` whose past is given as tokens."""

    past: list[int]
    tree: Tree
    rows: Sequence[int]


class TokenNetwork(Network):
    """For a runtime that keeps keys and values to itself, or none. Its memory holds the tokens in their place."""

    def __init__(self, context_tokens: int) -> None:
        super().__init__(context_tokens, (1, 1, 1), np.int32)
        self._halted = False

    @abstractmethod
    def _logits(self, feeds: Sequence[TokenFeed], keep: bool) -> list[Logits]: ...

    def halt(self, halted: bool) -> None:
        self._halted = halted

    def _pass(self, memory: Memory, feeds: Sequence[Feed], keep: bool) -> list[tuple[Logits, Memory]]:
        token_feeds = [TokenFeed(feed.past_in(memory).ravel().tolist(), feed.tree, feed.rows) for feed in feeds]
        pages = (np.array(feed.tree.tokens, np.int32).reshape(1, 1, 1, -1, 1) for feed in feeds)
        return list(zip(self._logits(token_feeds, keep), pages, strict=True))


def log_shares(logits: Logits) -> Logits:
    """Overwrites its argument."""
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logits


def squared_error(logits: Logits, truth: Logits) -> float:
    """The mean, with each row centred and measured in the true row's standard deviations, as only gaps matter."""
    return float(np.mean((logits - truth).var(axis=1) / truth.var(axis=1)))
