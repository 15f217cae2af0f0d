"""The two ONNX graphs on onnxruntime."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from tickmind.convert.files import GRAPH_FILE
from tickmind.convert.shape import Shape
from tickmind.inference.backends import Accelerator
from tickmind.inference.local.backends.fused_attention import FusedAttention, Inputs
from tickmind.inference.local.backends.providers import open_session
from tickmind.inference.local.network import Feed, Logits, Memory, Network

_HIDDEN = np.float32(-1e9)
_HIDDEN_AT_16_BITS = np.float32(-3e4)


class _OnnxNetwork(Network):
    def __init__(
        self,
        folder: Path,
        shape: Shape,
        threads: int,
        accelerator: Accelerator | None = None,
        *,
        profiled: bool = False,
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it plans for one shape, and no two passes have the same
        options.add_session_config_entry("session.force_spinning_stop", "1")  # between passes the cores are the game's
        options.add_session_config_entry("session.prepack.enable_parallel", "1")  # most of the time to load; from 1.31
        if profiled:
            options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
        session = open_session(folder / GRAPH_FILE, options, accelerator)
        self._session, self._run_options = session, onnxruntime.RunOptions()
        self._cached = [output.name for output in session.get_outputs() if output.name.startswith(("key.", "value."))]
        stored = np.float16 if "16" in session.get_inputs()[-1].type else np.float32
        super().__init__(shape.context_tokens, (len(self._cached), shape.kv_heads, shape.head_size), stored)

    def halt(self, halted: bool) -> None:
        self._run_options.terminate = halted

    def end_profiling(self) -> Path:
        """For one that is `profiled`: onnxruntime's list of the operators that have run, in the model's folder."""
        return Path(self._session.end_profiling())

    def _run(self, past: Memory, feeds: Sequence[Feed], keep: bool, **others: Any) -> list[tuple[Logits, Memory]]:
        inputs = _token_inputs(feeds) | self._past_inputs(past) | others
        logits, *cached = self._session.run(["logits", *self._cached * keep], inputs, self._run_options)
        new = np.stack(cached) if keep else self.memory(1, 0)
        ends = np.cumsum([len(feed.rows) for feed in feeds])
        return [(own, new[:, :, :, span]) for own, span in zip(np.split(logits, ends[:-1]), _spans(feeds), strict=True)]

    def _past_inputs(self, past: Memory) -> Inputs:
        return {f"past_{name}": each for name, each in zip(self._cached, past, strict=True)}


class PagedNetwork(_OnnxNetwork):
    """All feeds go in one pass, which reads the pages where they lie. A lone speaker takes the fused attention."""

    def __init__(
        self,
        folder: Path,
        shape: Shape,
        threads: int,
        accelerator: Accelerator | None = None,
        *,
        profiled: bool = False,
    ) -> None:
        super().__init__(folder, shape, threads, accelerator, profiled=profiled)
        fuses = any(each.name == "fused" for each in self._session.get_inputs())
        no_pages = self._past_inputs(self.memory(1, 0)) | _page_inputs(0, [])
        self._fused = FusedAttention(self._session, shape, self._cached, self.memory, no_pages) if fuses else None

    def _pass(self, memory: Memory, feeds: Sequence[Feed], keep: bool) -> list[tuple[Logits, Memory]]:
        fused = self._fused
        if fused and len(feeds) == 1 and feeds[0].history is not None:
            return [fused.run(memory, feeds[0], _token_inputs(feeds), None, self._run_options)]
        pages = _page_inputs(memory.shape[3], feeds)
        if not fused or keep or len(feeds) > 1 or not (speaker := self.find_piggyback()):
            return self._run(memory, feeds, keep, **pages, **(fused.unused_inputs if fused else {}))
        tokens, pages = _token_inputs([speaker.feed, *feeds]), pages | self._past_inputs(memory)
        logits, new = fused.run(speaker.memory, speaker.feed, tokens, pages, self._run_options)
        own = len(speaker.feed.rows)
        if np.isfinite(logits[:own]).all():  # or else its own pass reports the fault
            speaker.deliver((logits[:own], new))
        return [(logits[own:], self.memory(1, 0))]


class StandardNetwork(_OnnxNetwork):
    """Each feed has a pass of its own, with only its own past, since an accelerator is sent a copy of its inputs."""

    def _pass(self, memory: Memory, feeds: Sequence[Feed], keep: bool) -> list[tuple[Logits, Memory]]:
        results = []
        for feed in feeds:
            mask = np.pad(np.where(feed.tree.visibility(), 0, _HIDDEN_AT_16_BITS), ((0, 0), (feed.past, 0)))
            results += self._run(feed.past_in(memory), [feed], keep, mask=mask)
        return results


def _token_inputs(feeds: Sequence[Feed]) -> Inputs:
    whole = {
        "tokens": [token for feed in feeds for token in feed.tree.tokens],
        "positions": [feed.past + depth for feed in feeds for depth in feed.tree.depths],
        "rows": [span.start + row for feed, span in zip(feeds, _spans(feeds), strict=True) for row in feed.rows],
    }
    return {name: np.array(values, np.int64) for name, values in whole.items()}


def _page_inputs(page_tokens: int, feeds: Sequence[Feed]) -> Inputs:
    pages = list(dict.fromkeys(page for feed in feeds for page in feed.pages))
    place_of, count = {page: place for place, page in enumerate(pages)}, sum(len(feed.tree) for feed in feeds)
    mask = np.full((count, count), _HIDDEN)
    past_mask = np.full((count if len(feeds) > 1 else 1, len(pages) * page_tokens), _HIDDEN)
    for feed, own in zip(feeds, _spans(feeds), strict=True):
        mask[own, own][feed.tree.visibility()] = 0
        firsts = np.array([place_of[page] * page_tokens for page in feed.pages], np.intp)
        past_mask[own, (firsts[:, None] + np.arange(page_tokens)).ravel()[: feed.past]] = 0
    return {"mask": mask, "past_mask": past_mask, "pages": np.array(pages, np.int64)}


def _spans(feeds: Sequence[Feed]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate((len(feed.tree) for feed in feeds), initial=0))]
