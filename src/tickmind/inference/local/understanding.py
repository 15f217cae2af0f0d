"""From a player's line to a call, one slot at a time: the kind of line, the action, and each argument.

The model only scores what may stand in each slot. So a call is always legal, and its doubts are known.
"""

from collections.abc import Callable, Generator
from difflib import SequenceMatcher
from typing import NamedTuple, TypeVar

import numpy as np

from tickmind.inference.amounts import amounts_in
from tickmind.inference.calls import KINDS, NOT_NOW, TALK, ActionSpec, Argument, Call, Offer, Value
from tickmind.inference.local import call_prompt as words
from tickmind.inference.local.network import Feed, Logits, Memory
from tickmind.inference.speech import Speech

T = TypeVar("T")
Steps = Generator[Feed | None, tuple[Logits, Memory], T]
Score = Callable[[list[str], list[str], bool], Steps[Logits]]
"""The log probability of each option, after the worked examples and those pieces of text.

It is of the whole option, or else only of the start that sets it apart.
"""

_NOT_NOW_BIAS = np.array([1.1 * (kind in NOT_NOW) for kind in KINDS], np.float32)
"""Those kinds use the words of an order, and the model takes them for one too readily."""
_ODDS_OF_REACTION, _SURE_IN_SPITE_OF_TALK = 2.75, 0.9
_LEAD, _MOST_DOUBT = 2.0, 0.35  # of an action: over the second, and the share of doing nothing
_RUNNER_UP = 0.15
_SALE_BIAS = np.array([0.5, 0], np.float32)
_SURE_OF_VALUE, _SURE_OF_UNNAMED_VALUE, _LEAST_SHARE_OF_CHOICES = 0.5, 0.7, 0.3
_MOST_CHOICES, _MOST_NUMBERS = 32, 16
_USUAL_NUMBERS = 1, 2, 3, 12


def opening(speech: Speech, offer: Offer, *, has_line: bool) -> list[str]:
    """All before the player's line."""
    earlier = speech.turns[1 : len(speech.turns) - has_line - bool(offer.context)]
    return [words.character(speech.character, offer), words.recent(earlier)]


def understand(speech: Speech, offer: Offer, score: Score) -> Steps[Call]:
    said = speech.turns[-1].text
    character, recent = opening(speech, offer, has_line=True)
    form = [character, recent, words.line(said)]

    kinds = _shares((yield from score(form, [words.kind(kind) for kind in KINDS], False)) + _NOT_NOW_BIAS)
    is_talk = kinds[: len(TALK)].sum() > 0.5
    likeliest = kinds[: len(TALK)].argmax() if is_talk else len(TALK) + kinds[len(TALK) :].argmax()
    form.append(words.kind(KINDS[likeliest]))

    endings = {action: words.action(spec.words) for action, spec in offer.actions.items()}
    scores = yield from score(form, [*endings.values(), words.action(words.NOTHING)], False)
    shares = dict(zip([*endings, None], _shares(scores), strict=True))
    if KINDS[likeliest] in ("request", "order") and max(shares.values()) > shares[None]:
        yield from _weigh_trade(offer, shares, [character, recent, words.players_wish(said)], score)
    first, second = sorted(shares, key=lambda action: -shares[action])[:2]
    if first is None:
        return Call()
    if is_talk or KINDS[likeliest] == "threat":  # so it can only be a reaction, about which nobody asks back
        is_slight = KINDS[likeliest] not in NOT_NOW and not offer.actions[first].arguments
        least = _ODDS_OF_REACTION * shares[None] if is_slight else _SURE_IN_SPITE_OF_TALK
        if shares[first] <= least:
            return Call()
        shares[first] = 1.0

    def fill(action: str) -> Steps[Call]:
        heard = _Heard(f"{recent} {said}", [said, recent, offer.context])
        return _fill(action, offer.actions[action], [*form, endings[action], words.ARGUMENTS], heard, score)

    call = yield from fill(first)
    if second is not None and shares[second] > _RUNNER_UP and call.obstacle == "impossible":
        other = yield from fill(second)  # as with who buys and who sells, the goods may settle it
        return other if other.arguments and not other.obstacle else call
    is_clear = second is None or shares[first] > _LEAD * shares[second] or _rules_out(call, offer.actions[second])
    is_sure = is_clear and shares[None] < _MOST_DOUBT
    return call if is_sure or call.obstacle else Call(first, call.arguments, "unsure")


def _weigh_trade(offer: Offer, shares: dict[str | None, float], form: list[str], score: Score) -> Steps[None]:
    """Moves probability between selling and buying. Of a request, the model tells better what the player wants."""
    verbs = {action: spec.words.split()[0].lower() for action, spec in offer.actions.items()}
    sides = [[action for action, verb in verbs.items() if verb == side] for side in ("sell", "buy")]
    totals = np.array([sum(shares[action] for action in side) for side in sides])
    if totals.all() and totals.sum() > _RUNNER_UP:
        wishes = yield from score(form, [" buy", " sell"], False)
        weighed = _shares(wishes + np.log(totals) / 2 + _SALE_BIAS) * totals.sum()
        for side, before, after in zip(sides, totals, weighed, strict=True):
            shares.update({action: shares[action] * after / before for action in side})


def _rules_out(call: Call, other: ActionSpec) -> bool:
    """Whether the other action could not have the same arguments."""
    return any(not (name in other.arguments and other.arguments[name].allows(v)) for name, v in call.arguments.items())


class _Heard(NamedTuple):
    talk: str
    texts: list[str]
    """Those that a number may come from, the likeliest first."""


def _fill(action: str, spec: ActionSpec, form: list[str], heard: _Heard, score: Score) -> Steps[Call]:
    arguments: dict[str, Value] = {}
    for name, argument in spec.arguments.items():
        candidates = _candidates(argument, heard)
        form.append(words.argument(name))
        options = [words.value(each) for each in (*candidates, words.NOT_SAID)]
        shares = np.exp((yield from score(form, options, True)))  # what they leave over is for something else
        if argument.choices and shares.sum() < _LEAST_SHARE_OF_CHOICES:
            return Call(action, arguments, "impossible", name)
        best = int(shares[:-1].argmax())
        chosen, value = list(candidates.items())[best]
        is_unnamed = isinstance(value, str) and chosen.casefold() not in heard.talk.casefold()
        is_said = any(value in amount.values for amount in amounts_in(heard.texts[0]))
        total = shares.sum() if is_said else max(shares.sum(), _LEAST_SHARE_OF_CHOICES)
        if shares[best] < (_SURE_OF_UNNAMED_VALUE if is_unnamed else _SURE_OF_VALUE * total):
            is_likely = shares[best] > shares[-1] and argument.allows(value)
            return Call(action, arguments | ({name: value} if is_likely else {}), "unsure", name)
        if not argument.allows(value):
            return Call(action, arguments, "impossible", name)
        arguments[name] = value
        form.append(options[best])
    return Call(action, arguments)


def _shares(scores: Logits) -> Logits:
    weights = np.exp(scores - scores.max())
    return np.asarray(weights / weights.sum())


def _candidates(argument: Argument, heard: _Heard) -> dict[str, Value]:
    """By their words. A number that was said is among them even if it is illegal, or another would take its place."""
    if not argument.choices:
        said = (amount.values[0] for text in heard.texts for amount in amounts_in(text))
        numbers = list(dict.fromkeys(int(number) for number in said if number == int(number)))[:_MOST_NUMBERS]
        legal = argument.range
        return {str(number): number for number in (*numbers, *_USUAL_NUMBERS, *legal[:10], legal[-1])}
    choices = argument.choices
    if len(choices) > _MOST_CHOICES:
        talk = SequenceMatcher(None, "", heard.talk.casefold(), autojunk=False)
        choices = sorted(choices, key=lambda choice: -_likeness(choice[1], talk))[:_MOST_CHOICES]
    return {words: value for value, words in choices}


def _likeness(choice: str, heard: SequenceMatcher[str]) -> float:
    heard.set_seq1(choice.casefold())
    return heard.find_longest_match().size ** 2 / len(choice)
