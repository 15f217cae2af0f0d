"""One speech on the embedded model, as a generator that yields what it wants of the next pass."""

import contextlib
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from tickmind.convert.chat import Chat
from tickmind.convert.tree import Tree
from tickmind.data_files import THRESHOLDS, pattern
from tickmind.errors import ModelError
from tickmind.inference.calls import Call, Offer
from tickmind.inference.local import call_prompt
from tickmind.inference.local.block_manager import BlockManager, BlockTable
from tickmind.inference.local.decision_prompt import until_distinct
from tickmind.inference.local.dialogue_prompt import DialoguePrompt
from tickmind.inference.local.drafts import DRAFT_TOKENS, Drafter, DraftGain
from tickmind.inference.local.network import Feed, Logits, Memory, Network, log_shares
from tickmind.inference.local.prefix_store import PrefixStore
from tickmind.inference.local.reply_sampler import ReplySampler
from tickmind.inference.local.understanding import Form, Steps, opening, understand
from tickmind.inference.model import Usage
from tickmind.inference.speech import Speech
from tickmind.inference.speech_filter import SpeechFilter

CHUNK_TOKENS, _AWAITED_CHUNK_TOKENS = 32, 64
"""Of a prompt in one pass, which is what a live decision may have to wait for. The larger is read a sixth faster."""
_LAST_SENTENCE = THRESHOLDS["reply"]["last_sentence"]
_LEAST_ROOM = 64  # for a reply, below which its prompt counts as too long
_ENDS_A_SENTENCE = pattern("reply", "ends_a_sentence")
_ENDS_A_REPLY = pattern("reply", "ends_a_reply")

Passes = Generator[Feed | None, tuple[Logits, Memory], None]
"""`None` means that it waits for free blocks."""


@dataclass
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

    @cached_property
    def worked_examples(self) -> list[int]:
        return self.chat.encode(call_prompt.SYSTEM, call_prompt.TASK, call_prompt.WORKED_EXAMPLES)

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
        self.call: Call | None = None
        self.usage = Usage(1)
        self._prefix: list[int] = []
        """The tokens whose keys and values may be on disk."""

    def run(self) -> Passes:
        speech = self.speech
        if speech.offer:
            yield from self._understand(speech.offer)
            return
        prompt = DialoguePrompt(self._context.chat, speech)
        self._prefix, tokens = prompt.persona[:-1], prompt.tokens()
        if sampling := speech.sampling:
            room = min(self._context.block_manager.tokens, self._context.network.context_tokens) - len(tokens)
            sampling = replace(sampling, max_tokens=min(sampling.max_tokens, max(room, _LEAST_ROOM)))
        table = yield from self._open(tokens, sampling.max_tokens if sampling else 0)
        with self._closing(table):
            not_knowing = prompt.not_knowing()
            logits, scores = yield from self._prefill(table, tokens, [not_knowing] if not_knowing else [])
            if speech.keep:
                self._keep_persona(table)
            if sampling:
                forced = not_knowing if (np.exp(scores) > prompt.share_of_not_knowing()).any() else []
                sampler = ReplySampler(self._context.chat, speech, sampling, forced)
                yield from self._decode(table, tokens, logits, sampler, sampling.max_tokens)

    def _open(self, tokens: list[int], more: int) -> Generator[None, object, BlockTable]:
        """The last token is always read anew, for its logits."""
        context = self._context
        context.network.check_length(len(tokens) + more)
        while not (table := context.block_manager.open(tokens[:-1], len(tokens) + more)):
            yield None
        if context.prefix_store and table.length < len(prefix := self._prefix):
            stored = context.prefix_store.get(prefix)
            if stored is not None:
                context.block_manager.extend(table, prefix[table.length :], stored[:, :, :, table.length :])
        context.reused_tokens += table.length
        return table

    @contextlib.contextmanager
    def _closing(self, table: BlockTable) -> Iterator[None]:
        try:
            yield
        finally:
            self._context.block_manager.close(table)

    def _keep_persona(self, table: BlockTable) -> None:
        if not self._context.prefix_store:
            self._context.warn("llama.cpp cannot keep a persona on disk, so it is read at each launch")
        try:
            self._store_prefix(table)
        except Exception as error:
            self._context.warn(f"a persona could not be kept on disk: {error}")

    def _store_prefix(self, table: BlockTable) -> None:
        store, prefix = self._context.prefix_store, self._prefix
        if store and store.get(prefix) is None:
            store.put(prefix, self._context.block_manager.read(table, len(prefix)))

    def _prefill(self, table: BlockTable, tokens: list[int], options: list[list[int]]) -> Steps[tuple[Logits, Logits]]:
        """Reads the tokens in chunks. Returns the logits after them, and the log probability of each option."""
        is_last = False
        while not is_last:
            is_alone = self._context.batch_size == 1 and not self.speech.background
            chunk = tokens[table.length : table.length + (_AWAITED_CHUNK_TOKENS if is_alone else CHUNK_TOKENS)]
            is_last = table.length + len(chunk) == len(tokens)
            tree = Tree()
            end = tree.add(chunk)[-1]
            branches = [[end, *tree.add(option[:-1], end)] for option in options] if is_last else []
            logits, new = yield table.feed(tree, range(end, len(tree)))
            self._context.block_manager.extend(table, chunk, new)
            self.usage += Usage(0, len(chunk))
        shares = log_shares(logits) if options else logits
        pairs = zip(branches, options, strict=True)
        return shares[0], np.array([shares[np.array(branch) - end, option].sum() for branch, option in pairs])

    def _understand(self, offer: Offer) -> Passes:
        """In the background, it only reads as far as the player's next line."""
        if self.speech.background:
            yield from self._score(Form(opening(self.speech, offer, has_line=False)), [], False)
        else:
            self.call = yield from understand(self.speech, offer, self._score)

    def _score(self, form: Form, options: list[str], are_whole: bool) -> Steps[Logits]:
        chat = self._context.chat
        self._prefix = [] if form.task else self._context.worked_examples
        start = chat.encode(call_prompt.SYSTEM, form.task, "") if form.task else self._prefix
        tokens = start + [token for piece in form.pieces for token in chat.plain(piece)]
        endings = list(map(chat.plain, options))
        table = yield from self._open(tokens, 0)
        with self._closing(table):
            is_new = table.length < len(self._prefix)
            _, scores = yield from self._prefill(table, tokens, endings if are_whole else until_distinct(endings))
            if is_new:  # the worked examples cost as much as twenty lines
                with contextlib.suppress(OSError):
                    self._store_prefix(table)
            return scores

    def _decode(self, table: BlockTable, prompt: list[int], logits: Logits, sampler: ReplySampler, most: int) -> Passes:
        context, speech, read = self._context, self.speech, 0
        output = SpeechFilter(speech, self._say, sampler.amounts, is_steered=True)
        self.is_prefilling, tokens = False, sampler.tokens
        late = most * (1 if speech.plain else _LAST_SENTENCE)
        sampler.pick(logits)
        while True:
            text = context.chat.text(tokens).rstrip("\ufffd")  # the rest of that character is still to come
            text, *rest = [text] if speech.plain else _ENDS_A_REPLY.split(text, 1)
            if not (speech.plain or speech.begun):  # the model copies a player who types no capitals
                text = text[:1].title()[:1] + text[1:]
            is_late = len(tokens) >= late
            has_ended = bool(rest) or tokens[-1] in context.chat.endings or (is_late and _ENDS_A_SENTENCE.search(text))
            is_over = has_ended or len(tokens) >= most
            self.usage = Usage(1, self.usage.input_tokens, len(tokens))
            if len(text) > read and (is_over or not speech.background):
                output.add(text[read:])
                read = len(text)
            if is_over or output.is_over:
                output.finish(is_cut=not has_ended)
                return
            start_s = time.perf_counter()
            alone = context.batch_size == 1
            draft = self._draft(prompt + tokens, most - len(tokens) - 1) if alone else []
            drafting_s = time.perf_counter() - start_s
            tree, fed = Tree(), [tokens[-1], *draft]
            logits, new = yield table.feed(tree, tree.add(fed))
            for count, row in enumerate(logits, 1):
                token = sampler.pick(row)
                if count == len(fed) or token != fed[count] or token in context.chat.endings or len(tokens) >= late:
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
