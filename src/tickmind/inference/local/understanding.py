"""From a player's line to a call, one slot at a time: the kind of line, the action, and each argument.

The model only scores what may stand in each slot. So a call is always legal, and its doubts are known.
"""

from collections.abc import Callable, Generator, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

import numpy as np

from tickmind.inference.amounts import amounts_in
from tickmind.inference.calls import KINDS, Argument, Call, Offer, Value
from tickmind.inference.local import call_prompt as words
from tickmind.inference.local.network import Feed, Logits, Memory
from tickmind.inference.speech import Speech

T = TypeVar("T")
Steps = Generator[Feed | None, tuple[Logits, Memory], T]
Score = Callable[[list[str], list[str]], Steps[Logits]]
"""The log probability of each option, after the worked examples and those pieces of text."""

_SURE_OF_ACTION, _SURE_OF_VALUE = 0.5, 0.5
_MOST_CHOICES, _MOST_NUMBERS = 32, 16
_USUAL_NUMBERS = 1, 2, 3, 12


def opening(speech: Speech, offer: Offer, *, has_line: bool) -> list[str]:
    """All before the player's line."""
    earlier = speech.turns[1 : len(speech.turns) - has_line - bool(offer.context)]
    return [words.character(speech.character, offer), words.recent(earlier)]


def understand(speech: Speech, offer: Offer, score: Score) -> Steps[Call]:
    said = speech.turns[-1].text
    form = [*opening(speech, offer, has_line=True), words.line(said)]

    def shares(options: list[str]) -> Steps[Logits]:
        scores = yield from score(form, options)
        weights = np.exp(scores - scores.max())
        return np.asarray(weights / weights.sum())

    kinds = yield from shares([words.kind(kind) for kind in KINDS])
    form.append(words.kind(KINDS[kinds.argmax()]))
    endings = [words.action(spec.words) for spec in offer.actions.values()]
    actions = yield from shares([*endings, words.action(words.NOTHING)])
    if (best := int(actions.argmax())) == len(endings):
        return Call()
    action = list(offer.actions)[best]
    if actions[best] < _SURE_OF_ACTION:
        return Call(action, {}, "unsure")
    form.append(endings[best])

    arguments: dict[str, Value] = {}
    for name, argument in offer.actions[action].arguments.items():
        candidates = _candidates(argument, [said, form[1], offer.context])
        form.append(words.argument(name))
        options = [words.value(each) for each in (*candidates, words.NOT_SAID, words.OTHER)]
        values = yield from shares(options)
        best = int(values.argmax())
        if best == len(candidates) or values[best] < _SURE_OF_VALUE:
            return Call(action, arguments, "unsure", name)
        if best > len(candidates) or not argument.allows(value := list(candidates.values())[best]):
            return Call(action, arguments, "impossible", name)
        arguments[name] = value
        form.append(options[best])
    return Call(action, arguments)


def _candidates(argument: Argument, texts: Sequence[str]) -> dict[str, Value]:
    """By their words. A number that was said is among them even if it is illegal, or another would take its place."""
    if not argument.choices:
        said = (amount.values[0] for text in texts for amount in amounts_in(text))
        numbers = list(dict.fromkeys(int(number) for number in said if number == int(number)))[:_MOST_NUMBERS]
        legal = argument.range
        return {str(number): number for number in (*numbers, *_USUAL_NUMBERS, *legal[:10], legal[-1])}
    choices = argument.choices
    if len(choices) > _MOST_CHOICES:
        heard = SequenceMatcher(None, "", " ".join(texts[:2]).casefold(), autojunk=False)
        choices = sorted(choices, key=lambda choice: -_likeness(choice[1], heard))[:_MOST_CHOICES]
    return {words: value for value, words in choices}


def _likeness(choice: str, heard: SequenceMatcher[str]) -> float:
    heard.set_seq1(choice.casefold())
    return heard.find_longest_match().size ** 2 / len(choice)
