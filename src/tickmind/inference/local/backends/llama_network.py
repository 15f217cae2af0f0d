"""Passes on llama.cpp.

Its cache is one block of cells that sequences share. Each branch of a tree is a sequence that begins as a copy of the
past. A number of sequences are kept from one pass to the next, and a past is found among them by its tokens.
"""

import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import llama_cpp as llama
import numpy as np

from tickmind.convert.tree import shared_length
from tickmind.errors import ModelError
from tickmind.inference.local.backends.llama_file import LlamaFile, llama_error
from tickmind.inference.local.network import Logits, TokenFeed, TokenNetwork

_KEPT, _BRANCHES = 96, 128  # llama.cpp allows 256 sequences in all
_STEP_TOKENS = 128  # at which it is fastest; a batch over its limit would abort the process
_FIRST_CELLS = 1024
_CHEAP_TOKENS = 16
_NO_ROOM = 1


class _Full(Exception):
    pass


class _BatchEntry(NamedTuple):
    token: int
    position: int
    sequences: Sequence[int]
    logits: Logits | None = None
    """Where they are to be written, if they are wanted."""


class LlamaNetwork(TokenNetwork):
    def __init__(self, file: LlamaFile, threads: int, memory_bytes: float) -> None:
        """The cache is committed whole, so it starts small, and doubles while it stays within `memory_bytes`."""
        model = file.model
        super().__init__(llama.llama_model_n_ctx_train(model))
        head_size = file.head_size()
        self.token_bytes = 4 * llama.llama_model_n_layer(model) * llama.llama_model_n_head_kv(model) * head_size
        self._file, self._threads, self._most_cells = file, threads, memory_bytes / self.token_bytes
        self._batch = llama.llama_batch_init(_STEP_TOKENS, 0, _KEPT + _BRANCHES)
        weakref.finalize(self, llama.llama_batch_free, self._batch)
        self._free_context: Callable[[], object] = lambda: None
        self._open(_FIRST_CELLS)

    def _open(self, cells: int) -> None:
        options = llama.llama_context_default_params()
        options.n_ctx, options.n_seq_max, options.kv_unified = cells, _KEPT + _BRANCHES, True
        options.n_batch, options.n_ubatch = _KEPT + _BRANCHES, _STEP_TOKENS
        options.n_threads = options.n_threads_batch = self._threads
        if not (context := llama.llama_init_from_model(self._file.model, options)):
            raise llama_error(f"has no room for {cells:,} tokens")
        self._free_context()
        self._free_context = weakref.finalize(self, llama.llama_free, context)
        self._context, self._cache, self._cells = context, llama.llama_get_memory(context), cells
        self._free = list(range(_KEPT + _BRANCHES))
        self._kept: OrderedDict[int, list[int]] = OrderedDict()
        """Least recently used first."""

    def _logits(self, feeds: Sequence[TokenFeed], keep: bool) -> list[Logits]:
        while True:
            try:
                return self._try(feeds, keep)
            except _Full:
                self._release_branches()
                if len(self._kept) > len(feeds) and 2 * self._cells > self._most_cells:
                    self._forget(next(iter(self._kept)))
                else:
                    self._open(2 * self._cells)
            finally:
                self._release_branches()

    def _try(self, feeds: Sequence[TokenFeed], keep: bool) -> list[Logits]:
        while len(self._kept) > _KEPT - 2 * len(feeds):
            self._forget(next(iter(self._kept)))
        sources = [self._source(feed.past) for feed in feeds]
        results = [np.empty((len(feed.rows), self._file.size), np.float32) for feed in feeds]
        leaves, share = [feed.tree.leaves() for feed in feeds], _BRANCHES // len(feeds)
        for start in range(0, max(map(len, leaves)), share):
            self._release_branches()
            entries, grown = [], {}
            for feed, source, own, logits in zip(feeds, sources, leaves, results, strict=True):
                sequences_of, tree = defaultdict(list), feed.tree
                for leaf in own[start : start + share]:
                    branch, path = self._copy(source, len(feed.past)), tree.path(leaf)
                    for node in path:
                        sequences_of[node].append(branch)
                    if keep and leaf == own[0]:
                        grown[branch] = feed.past + [tree.tokens[node] for node in path]
                rows = dict(zip(feed.rows, logits, strict=True))
                entries += [
                    _BatchEntry(tree.tokens[node], len(feed.past) + tree.depths[node], sequences, rows.get(node))
                    for node, sequences in sorted(sequences_of.items())
                ]
            self._decode(entries)
            self._kept |= grown
        for feed, logits in zip(feeds, results, strict=True):
            last = {row: place for place, row in enumerate(feed.rows)}
            if len(last) < len(logits):  # a row was asked for twice
                logits[:] = logits[[last[row] for row in feed.rows]]
        for feed, source in zip(feeds, sources, strict=True):
            if keep and source is not None and 0 < len(self._kept.get(source, ())) < len(feed.past) + _CHEAP_TOKENS:
                self._forget(source)
        return results

    def _source(self, past: list[int]) -> int | None:
        """A kept sequence that begins with the past. What none has is read now."""
        shared = {number: shared_length(tokens, past) for number, tokens in self._kept.items()}
        best = max(shared, key=lambda number: (shared[number], -len(self._kept[number])), default=None)
        known = 0 if best is None else shared[best]
        if known < len(past):
            best = self._copy(best, known)
            self._decode([_BatchEntry(past[position], position, [best]) for position in range(known, len(past))])
            self._kept[best] = past
        if best is None or not past:
            return None
        self._kept.move_to_end(best)
        return best

    def _copy(self, source: int | None, tokens: int) -> int:
        sequence = self._free.pop()
        if tokens:
            llama.llama_memory_seq_cp(self._cache, source, sequence, 0, tokens)
        return sequence

    def _forget(self, sequence: int) -> None:
        llama.llama_memory_seq_rm(self._cache, sequence, -1, -1)
        self._kept.pop(sequence, None)
        self._free.append(sequence)

    def _release_branches(self) -> None:
        for sequence in set(range(_KEPT + _BRANCHES)).difference(self._free, self._kept):
            self._forget(sequence)

    def _decode(self, entries: Sequence[_BatchEntry]) -> None:
        batch = self._batch
        for start in range(0, len(entries), _STEP_TOKENS):
            if self._halted:
                raise ModelError("it was stopped")
            some = entries[start : start + _STEP_TOKENS]
            batch.n_tokens = len(some)
            for i, (token, position, sequences, logits) in enumerate(some):
                batch.token[i], batch.pos[i], batch.logits[i] = token, position, logits is not None
                batch.n_seq_id[i] = len(sequences)
                for j, sequence in enumerate(sequences):
                    batch.seq_id[i][j] = sequence
            if status := llama.llama_decode(self._context, batch):
                raise _Full if status == _NO_ROOM else llama_error("failed on a pass")
            for i, entry in enumerate(some):
                if entry.logits is not None:
                    row = llama.llama_get_logits_ith(self._context, i)
                    entry.logits[:] = np.ctypeslib.as_array(row, entry.logits.shape)
