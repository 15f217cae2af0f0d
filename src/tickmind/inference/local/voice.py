"""One speech on the embedded model, as a generator that yields what it wants of the next pass."""

import contextlib
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from tickmind.convert.chat import Chat
from tickmind.convert.tree import Tree
from tickmind.errors import ModelError
from tickmind.inference.local.drafts import DRAFT_TOKENS, Drafter, Gain
from tickmind.inference.local.network import Feed, Logits, Memory, Network, log_shares
from tickmind.inference.local.pool import Pool, Trail
from tickmind.inference.local.sampler import Sampler
from tickmind.inference.local.scene import Scene
from tickmind.inference.local.shelf import Shelf
from tickmind.inference.model import Usage
from tickmind.inference.speech import Sampling, Speech

CHUNK_TOKENS = 32
"""Of a prompt in one pass, which is what a live decision may have to wait for."""
_MAX_BIASES = 256
_LEAST_ROOM = 64  # for a reply, below which its prompt counts as too long
_ENDS_A_REPLY = re.compile('["\u201d\n]')

Passes = Generator[Feed | None, tuple[Logits, Memory], None]
"""`None` means that it waits for room in the pool."""
Scores = Generator[Feed | None, tuple[Logits, Memory], Logits]


@dataclass(slots=True)
class Stage:
    """What all speeches share."""

    network: Network
    chat: Chat
    pool: Pool
    shelf: Shelf | None
    drafter: Drafter | None
    warn: Callable[[str], None]
    gain: Gain = field(default_factory=Gain)
    speakers: int = 0
    pass_s: float = 0.0
    """What the last pass took."""
    reused_tokens: int = 0
    biases: OrderedDict[object, Logits] = field(default_factory=OrderedDict)

    def figures(self) -> dict[str, float | bool | None]:
        return {
            "memory": self.pool.used_bytes,
            "tokens_reused": self.reused_tokens,
            "tokens_evicted": self.pool.evicted_tokens,
            "drafting": self.drafter is not None and self.gain.pays,
            "draft_gain": self.gain.ratio,
        }


class Voice:
    def __init__(self, stage: Stage, speech: Speech, say: Callable[[str], None]) -> None:
        self._stage, self.speech, self._say = stage, speech, say
        self.is_reading = True
        self.action: str | None = None
        self.usage = Usage(1)
        self._scene = Scene(stage.chat, speech)

    def run(self) -> Passes:
        speech = self.speech
        if speech.actions:
            yield from self._pick(speech.actions)
            return
        tokens = self._scene.prompt()
        if sampling := speech.sampling:
            room = min(self._stage.pool.tokens, self._stage.network.context_tokens) - len(tokens)
            sampling = replace(sampling, max_tokens=min(sampling.max_tokens, max(room, _LEAST_ROOM)))
        trail = yield from self._open(tokens, sampling.max_tokens if sampling else 0)
        with self._closing(trail):
            logits = yield from self._read(trail, tokens, [])
            self._shelve(trail)
            if sampling:
                yield from self._speak(trail, tokens, logits, sampling)

    def _open(self, tokens: list[int], more: int) -> Generator[None, object, Trail]:
        """The last token is always read anew, for its logits."""
        stage = self._stage
        stage.network.check_length(len(tokens) + more)
        while not (trail := stage.pool.open(tokens[:-1], len(tokens) + more)):
            yield None
        persona = self._scene.persona[:-1]
        if stage.shelf and trail.length < len(persona) and (kept := stage.shelf.take(persona)) is not None:
            stage.pool.extend(trail, persona[trail.length :], kept[:, :, :, trail.length :])
        stage.reused_tokens += trail.length
        return trail

    @contextlib.contextmanager
    def _closing(self, trail: Trail) -> Iterator[None]:
        try:
            yield
        finally:
            self._stage.pool.close(trail)

    def _shelve(self, trail: Trail) -> None:
        stage = self._stage
        if self.speech.keep and not stage.shelf:
            stage.warn("llama.cpp cannot keep a persona on disk, so it is read at each launch")
        elif self.speech.keep and stage.shelf and stage.shelf.take(persona := self._scene.persona[:-1]) is None:
            try:
                stage.shelf.put(persona, stage.pool.read(trail, len(persona)))
            except Exception as error:
                stage.warn(f"a persona could not be kept on disk: {error}")

    def _read(self, trail: Trail, tokens: list[int], options: Sequence[Sequence[int]]) -> Scores:
        """The logits after the tokens, or with options the log probability of each."""
        while True:
            tree = Tree()
            path = tree.add(some := tokens[trail.length : trail.length + CHUNK_TOKENS])
            is_last = trail.length + len(some) == len(tokens)
            ways = [[path[-1], *tree.add(option[:-1], path[-1])] for option in options if is_last]
            logits, new = yield trail.feed(tree, range(path[-1], len(tree)))
            self._stage.pool.extend(trail, some, new)
            self.usage += Usage(0, len(some))
            if is_last and not options:
                return logits
            if is_last:
                shares, pairs = log_shares(logits), zip(ways, options, strict=True)
                return np.array([shares[np.array(way) - path[-1], option].sum() for way, option in pairs])

    def _pick(self, actions: dict[str, str]) -> Passes:
        """A small model favours some words whatever was said, so half of its scores for an empty line is taken off.

        All of them would count against an action that really suits small talk.
        """
        biases, persona = self._stage.biases, self.speech.turns[0]
        if (key := (persona, *actions.values())) not in biases:
            first = yield from self._score(actions, "...")
            biases[key] = (first + (yield from self._score(actions, "Hm."))) / 2
            if len(biases) > _MAX_BIASES:
                biases.popitem(last=False)
        scores = (yield from self._score(actions)) - biases[key] / 2
        self.action = list(actions)[scores.argmax()]

    def _score(self, actions: dict[str, str], instead: str | None = None) -> Scores:
        tokens, options = self._scene.choice(actions, instead)
        trail = yield from self._open(tokens, 0)
        with self._closing(trail):
            return (yield from self._read(trail, tokens, options))

    def _speak(self, trail: Trail, prompt: list[int], logits: Logits, sampling: Sampling) -> Passes:
        stage, sampler, said = self._stage, Sampler(sampling), ""
        self.is_reading, tokens = False, [sampler.pick(logits[0])]
        while True:
            text = stage.chat.text(tokens).rstrip("\ufffd")  # the rest of that character is still to come
            text, *rest = [text] if self.speech.plain else _ENDS_A_REPLY.split(text, 1)
            over = bool(rest) or tokens[-1] in stage.chat.endings or len(tokens) >= sampling.max_tokens
            self.usage = Usage(1, self.usage.input_tokens, len(tokens))
            if len(text) > len(said) and (over or not self.speech.background):
                self._say(text[len(said) :])
                said = text
            if over:
                return
            start_s, alone, tree = time.perf_counter(), stage.speakers == 1, Tree()
            draft = self._draft(prompt + tokens, sampling.max_tokens - len(tokens) - 1) if alone else []
            drafting_s = time.perf_counter() - start_s
            logits, new = yield trail.feed(tree, tree.add(fed := [tokens[-1], *draft]))
            for count, row in enumerate(logits, 1):
                tokens.append(sampler.pick(row))
                if count == len(fed) or tokens[-1] != fed[count] or tokens[-1] in stage.chat.endings:
                    break
            stage.pool.extend(trail, fed[:count], new)
            if alone and stage.speakers == 1:
                stage.gain.note(drafting_s + stage.pass_s, count, drafted=bool(draft))

    def _draft(self, tokens: list[int], room: int) -> list[int]:
        stage = self._stage
        if stage.drafter and stage.gain.is_on and room > 0 and not self.speech.exact:
            with contextlib.suppress(ModelError):  # the draft model's own pool is too small
                return stage.drafter.guess(tokens, min(room, DRAFT_TOKENS))
        return []
