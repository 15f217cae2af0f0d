"""The embedded model's part in reading a prompt: it tags each phrase with what it orders, and what it tests."""

import contextlib
from collections.abc import Generator, Iterable, Sequence

import numpy as np

from tickmind.convert.chat import Chat
from tickmind.decision.decision import Decision
from tickmind.inference.local.decision_prompt import until_distinct
from tickmind.inference.local.network import Memory
from tickmind.inference.local.prefix_store import PrefixStore
from tickmind.inference.local.scorer import Item, Scorer
from tickmind.inference.reading import wording
from tickmind.inference.reading.phrases import phrases_of, sentences_of
from tickmind.inference.reading.tags import Floats, Tags, Tested
from tickmind.inference.reading.variables import Variable, variables_of

_SLICE_TOKENS = 64


class Reader:
    def __init__(self, scorer: Scorer, chat: Chat, prefix_store: PrefixStore | None) -> None:
        self._scorer, self._chat, self._prefix_store = scorer, chat, prefix_store

    def tag(self, decision: Decision) -> Generator[None, None, Tags]:
        """Yields after each short pass, so that other work can go between."""
        sentences, variables = sentences_of(decision.prompt), variables_of(decision._grid)
        actions = [" ".join(words.split()) for words in decision.actions.values()]
        past = yield from self._worked_examples()
        past = yield from self._prefill(self._chat.plain(wording.heading(variables, actions, sentences)), past)
        endings = [f" {action}." for action in actions]
        of_the_whole = self._item(wording.KIND, [f" {wording.FIRM}", f" {wording.LOOSE}"])
        kind, urgent = self._score(past, [of_the_whole, self._item(wording.MOST_URGENT, endings)])
        tags = Tags(kind, urgent, [], [], [])
        for phrase in phrases_of(sentences):
            yield
            ordered = self._item(wording.orders(phrase.text), [*endings, f" {wording.NOTHING}."])
            tested = self._tested(wording.tests(phrase.text), variables, wording.NOTHING)
            orders, which, *values = self._score(past, [ordered, *tested])
            tags.orders.append(orders)
            tags.phrases.append(Tested(which, values))
        for action in actions:
            yield
            which, *values = self._score(past, self._tested(wording.rule_of(action), variables, wording.OTHERWISE))
            tags.actions.append(Tested(which, values))
        return tags

    def _worked_examples(self) -> Generator[None, None, Memory]:
        """They cost as much as the rest of a reading, so their keys and values are kept on disk."""
        tokens, store = self._chat.encode(wording.SYSTEM, wording.TASK, wording.WORKED_EXAMPLES), self._prefix_store
        if store and (kept := store.get(tokens)) is not None:
            return kept
        past = yield from self._prefill(tokens, self._scorer.no_past)
        if store:
            with contextlib.suppress(OSError):
                store.put(tokens, past)
        return past

    def _prefill(self, tokens: Sequence[int], past: Memory) -> Generator[None, None, Memory]:
        for start in range(0, len(tokens), _SLICE_TOKENS):
            past = self._scorer.prefill(tokens[start : start + _SLICE_TOKENS], past)
            yield
        return past

    def _tested(self, context: str, variables: list[Variable], none: str) -> list[Item]:
        """Which variable comes next, and then which value after each variable."""
        names = [f" {variable.name}:" for variable in variables]
        items = [self._item(context, [*names, f" {none}."])]
        for name, variable in zip(names, variables, strict=True):
            denied = [f"{wording.NOT} {words}" for words in variable.words if len(variable.words) > 2]
            items.append(self._item(context + name, (f" {words}." for words in (*variable.words, *denied))))
        return items

    def _item(self, context: str, continuations: Iterable[str]) -> Item:
        return self._chat.plain(context), until_distinct([self._chat.plain(text) for text in continuations])

    def _score(self, past: Memory, items: Sequence[Item]) -> list[Floats]:
        return [np.array([float(tokens.sum()) for tokens in each]) for each in self._scorer.score(past, items)]
