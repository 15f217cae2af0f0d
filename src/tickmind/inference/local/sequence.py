"""One speech on the embedded model, as a generator that yields what it wants of the next pass."""

import contextlib
import re
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field

import numpy as np
from cachetools import FIFOCache
from msgspec.structs import replace

from tickmind.convert.chat import Chat
from tickmind.convert.tree import Tree
from tickmind.errors import ModelError
from tickmind.inference.local.block_manager import BlockManager, BlockTable
from tickmind.inference.local.dialogue_prompt import DialoguePrompt
from tickmind.inference.local.drafts import DRAFT_TOKENS, Drafter, DraftGain
from tickmind.inference.local.network import Feed, Logits, Memory, Network, log_shares
from tickmind.inference.local.prefix_store import PrefixStore
from tickmind.inference.local.sampler import TokenSampler
from tickmind.inference.model import Usage
from tickmind.inference.speech import Sampling, Speech

CHUNK_TOKENS = 32
"""Of a prompt in one pass, which is what a live decision may have to wait for."""
_MAX_BIASES = 256
_LEAST_ROOM = 64  # for a reply, below which its prompt counts as too long
_ENDS_A_REPLY = re.compile('["\u201d\n]')

Passes = Generator[Feed | None, tuple[Logits, Memory], None]
"""`None` means that it waits for free blocks."""
Scores = Generator[Feed | None, tuple[Logits, Memory], Logits]


@dataclass(slots=True)
class GenerationContext:
    """What all sequences share."""

    network: Network
    chat: Chat
    block_manager: BlockManager
    prefix_store: PrefixStore | None
    drafter: Drafter | None
    warn: Callable[[str], None]
    gain: DraftGain = field(default_factory=DraftGain)
    batch_size: int = 0
    """How many sequences are in the current pass."""
    pass_s: float = 0.0
    """What the last pass took."""
    reused_tokens: int = 0
    biases: FIFOCache[object, Logits] = field(default_factory=lambda: FIFOCache(_MAX_BIASES))

    def stats(self) -> dict[str, float | bool | None]:
        return {
            "memory": self.block_manager.used_bytes,
            "tokens_reused": self.reused_tokens,
            "tokens_evicted": self.block_manager.evicted_tokens,
            "drafting": self.drafter is not None and self.gain.pays,
            "draft_gain": self.gain.ratio,
        }


class SpeechSequence:
    def __init__(self, context: GenerationContext, speech: Speech, say: Callable[[str], None]) -> None:
        self._context, self.speech, self._say = context, speech, say
        self.is_prefilling = True
        self.action: str | None = None
        self.usage = Usage(1)
        self._prompt = DialoguePrompt(context.chat, speech)

    def run(self) -> Passes:
        speech = self.speech
        if speech.actions:
            yield from self._pick_action(speech.actions)
            return
        tokens = self._prompt.tokens()
        if sampling := speech.sampling:
            room = min(self._context.block_manager.tokens, self._context.network.context_tokens) - len(tokens)
            sampling = replace(sampling, max_tokens=min(sampling.max_tokens, max(room, _LEAST_ROOM)))
        table = yield from self._open(tokens, sampling.max_tokens if sampling else 0)
        with self._closing(table):
            logits = yield from self._prefill(table, tokens, [])
            self._store_prefix(table)
            if sampling:
                yield from self._decode(table, tokens, logits, sampling)

    def _open(self, tokens: list[int], more: int) -> Generator[None, object, BlockTable]:
        """The last token is always read anew, for its logits."""
        context = self._context
        context.network.check_length(len(tokens) + more)
        while not (table := context.block_manager.open(tokens[:-1], len(tokens) + more)):
            yield None
        persona = self._prompt.persona[:-1]
        if context.prefix_store and table.length < len(persona):
            stored = context.prefix_store.get(persona)
            if stored is not None:
                context.block_manager.extend(table, persona[table.length :], stored[:, :, :, table.length :])
        context.reused_tokens += table.length
        return table

    @contextlib.contextmanager
    def _closing(self, table: BlockTable) -> Iterator[None]:
        try:
            yield
        finally:
            self._context.block_manager.close(table)

    def _store_prefix(self, table: BlockTable) -> None:
        if not self.speech.keep:
            return
        context, persona = self._context, self._prompt.persona[:-1]
        if not context.prefix_store:
            context.warn("llama.cpp cannot keep a persona on disk, so it is read at each launch")
        elif context.prefix_store.get(persona) is None:
            try:
                context.prefix_store.put(persona, context.block_manager.read(table, len(persona)))
            except Exception as error:
                context.warn(f"a persona could not be kept on disk: {error}")

    def _prefill(self, table: BlockTable, tokens: list[int], options: list[list[int]]) -> Scores:
        """Reads the tokens in chunks. Returns the logits after them or, with options, the log probability of each."""
        is_last = False
        while not is_last:
            chunk = tokens[table.length : table.length + CHUNK_TOKENS]
            is_last = table.length + len(chunk) == len(tokens)
            tree = Tree()
            end = tree.add(chunk)[-1]
            branches = [[end, *tree.add(option[:-1], end)] for option in options] if is_last else []
            logits, new = yield table.feed(tree, range(end, len(tree)))
            self._context.block_manager.extend(table, chunk, new)
            self.usage += Usage(0, len(chunk))
        if not options:
            return logits
        shares = log_shares(logits)
        pairs = zip(branches, options, strict=True)
        return np.array([shares[np.array(branch) - end, option].sum() for branch, option in pairs])

    def _pick_action(self, actions: dict[str, str]) -> Passes:
        """A small model favours some words whatever was said, so half of its scores for an empty line is taken off.

        All of them would count against an action that really suits small talk.
        """
        key = self.speech.turns[0], *actions.values()
        bias = self._context.biases.get(key)
        if bias is None:
            first = yield from self._score(actions, "...")
            second = yield from self._score(actions, "Hm.")
            bias = self._context.biases[key] = (first + second) / 2
        scores = (yield from self._score(actions)) - bias / 2
        self.action = list(actions)[scores.argmax()]

    def _score(self, actions: dict[str, str], instead: str | None = None) -> Scores:
        tokens, options = self._prompt.choice(actions, instead)
        table = yield from self._open(tokens, 0)
        with self._closing(table):
            return (yield from self._prefill(table, tokens, options))

    def _decode(self, table: BlockTable, prompt: list[int], logits: Logits, sampling: Sampling) -> Passes:
        context, sampler, said = self._context, TokenSampler(sampling), ""
        self.is_prefilling, tokens = False, [sampler.pick(logits[0])]
        while True:
            text = context.chat.text(tokens).rstrip("\ufffd")  # the rest of that character is still to come
            text, *rest = [text] if self.speech.plain else _ENDS_A_REPLY.split(text, 1)
            over = bool(rest) or tokens[-1] in context.chat.endings or len(tokens) >= sampling.max_tokens
            self.usage = Usage(1, self.usage.input_tokens, len(tokens))
            if len(text) > len(said) and (over or not self.speech.background):
                self._say(text[len(said) :])
                said = text
            if over:
                return
            start_s = time.perf_counter()
            alone = context.batch_size == 1
            draft = self._draft(prompt + tokens, sampling.max_tokens - len(tokens) - 1) if alone else []
            drafting_s = time.perf_counter() - start_s
            tree, fed = Tree(), [tokens[-1], *draft]
            logits, new = yield table.feed(tree, tree.add(fed))
            for count, row in enumerate(logits, 1):
                tokens.append(sampler.pick(row))
                if count == len(fed) or tokens[-1] != fed[count] or tokens[-1] in context.chat.endings:
                    break
            context.block_manager.extend(table, fed[:count], new)
            if alone and context.batch_size == 1:
                context.gain.note(drafting_s + context.pass_s, count, drafted=bool(draft))

    def _draft(self, tokens: list[int], room: int) -> list[int]:
        context = self._context
        if context.drafter and context.gain.is_on and room > 0 and not self.speech.exact:
            with contextlib.suppress(ModelError):  # the draft model's own memory is too small
                return context.drafter.guess(tokens, min(room, DRAFT_TOKENS))
        return []
