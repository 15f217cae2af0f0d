"""From a player's line to a call, one slot at a time: the kind of line, the action, and each argument.

The model only scores what may stand in each slot. So a call is always legal, and its doubts are known.
"""

from collections.abc import Callable, Generator
from difflib import SequenceMatcher
from typing import NamedTuple, TypeVar

import numpy as np

from tickmind.data_files import THRESHOLDS, WORDING
from tickmind.inference.amounts import amounts_in
from tickmind.inference.calls import KINDS, NOT_NOW, NOT_SAID, TALK, ActionSpec, Argument, Call, Offer, Value
from tickmind.inference.local import call_prompt as words
from tickmind.inference.local.network import Feed, Logits, Memory
from tickmind.inference.speech import Speech

T = TypeVar("T")
Steps = Generator[Feed | None, tuple[Logits, Memory], T]
Shares = dict[str | None, float]
"""The probability of each action, and with `None` of doing nothing."""


class Form(NamedTuple):
    """A reply that has begun with these pieces of text. With no task of its own, they follow the worked examples."""

    pieces: list[str]
    task: str | None = None


Score = Callable[[Form, list[str], bool], Steps[Logits]]
"""The log probability of each option after a form: of the whole option, or else of the start that sets it apart."""

_WORDS, _TUNED = WORDING["call"], THRESHOLDS["call"]
_KIND_BIAS = np.array([_TUNED["kind_bias"].get(kind, 0) for kind in KINDS], np.float32)
_SALE_BIAS = np.array([_TUNED["sale_bias"], 0], np.float32)


def opening(speech: Speech, offer: Offer, *, has_line: bool) -> list[str]:
    """All before the player's line."""
    earlier = speech.turns[1 : len(speech.turns) - has_line - bool(offer.context)]
    return [words.character(speech.character, offer), words.recent(earlier)]


def understand(speech: Speech, offer: Offer, score: Score) -> Steps[Call]:
    said = speech.turns[-1].text
    character, recent = opening(speech, offer, has_line=True)
    form = [character, recent, words.line(said)]

    kinds = _shares((yield from score(Form(form), [words.kind(kind) for kind in KINDS], False)) + _KIND_BIAS)
    is_talk = kinds[: len(TALK)].sum() > 0.5
    kind = KINDS[kinds[: len(TALK)].argmax() if is_talk else len(TALK) + kinds[len(TALK) :].argmax()]
    may_react = any(not spec.arguments for spec in offer.actions.values())
    if kind in NOT_NOW or (is_talk and not may_react):
        return Call()
    form.append(words.kind(kind))

    endings = {action: words.action(spec.words) for action, spec in offer.actions.items()}
    scores = yield from score(Form(form), [*endings.values(), words.action(words.NOTHING)], False)
    shares = dict(zip([*endings, None], _shares(scores), strict=True))
    is_settled = shares[None] > _TUNED["sure_of_nothing"] or (
        max(shares.values()) > _TUNED["sure_of_action"] and not is_talk
    )
    if not is_settled and len(shares) <= len(words.LETTERS):
        question = Form([recent, words.line_to_answer(said)], words.multiple_choice(speech.character, offer))
        shares = yield from _with_second_opinion(shares, question, score)
    if kind in _WORDS["kinds_of_trade"] and max(shares.values()) > shares[None]:
        yield from _weigh_trade(offer, shares, [character, recent, words.players_wish(said)], score)
    first, second = sorted(shares, key=lambda action: -shares[action])[:2]
    if first is None or (is_talk and offer.actions[first].arguments):
        return Call()
    if is_talk or kind == _WORDS["kind_of_threat"]:  # so it can only be a reaction, about which nobody asks back
        if shares[first] <= _TUNED["odds_of_reaction"] * shares[None]:
            return Call()
        shares[first] = 1.0

    def fill(action: str) -> Steps[Call]:
        heard = _Heard(f"{recent} {said}", [said, recent, offer.context])
        return _fill(action, offer.actions[action], [*form, endings[action], words.ARGUMENTS], heard, score)

    call = yield from fill(first)
    if second is not None and shares[second] > _TUNED["runner_up"] and call.obstacle == "impossible":
        other = yield from fill(second)  # as with who buys and who sells, the goods may settle it
        return other if other.arguments and not other.obstacle else call
    is_clear = (
        second is None or shares[first] > _TUNED["lead"] * shares[second] or _rules_out(call, offer.actions[second])
    )
    is_sure = is_clear and shares[None] < _TUNED["most_doubt"]
    return call if is_sure or call.obstacle else Call(first, call.arguments, "unsure")


def _with_second_opinion(shares: Shares, question: Form, score: Score) -> Steps[Shares]:
    """Asked as a multiple-choice question, the model errs on other lines."""
    second = yield from score(question, words.LETTERS[: len(shares)], False)
    first = np.log(np.array(list(shares.values()), np.float32) + 1e-9)
    return dict(zip(shares, _shares(first + _TUNED["second_opinion_weight"] * second), strict=True))


def _weigh_trade(offer: Offer, shares: Shares, form: list[str], score: Score) -> Steps[None]:
    """Moves probability between selling and buying. Of a request, the model tells better what the player wants."""
    verbs = {action: spec.words.split()[0].lower() for action, spec in offer.actions.items()}
    sides = [[action for action, verb in verbs.items() if verb == side] for side in _WORDS["trades"]]
    totals = np.array([sum(shares[action] for action in side) for side in sides])
    if totals.all() and totals.sum() > _TUNED["runner_up"]:
        wishes = yield from score(Form(form), _WORDS["wishes"], False)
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
        options = [words.value(each) for each in (*candidates, NOT_SAID)]
        shares = np.exp((yield from score(Form(form), options, True)))  # what they leave over is for something else
        if argument.choices and shares.sum() < _TUNED["least_share_of_choices"]:
            return Call(action, arguments, "impossible", name)
        best = int(shares[:-1].argmax())
        chosen, value = list(candidates.items())[best]
        is_unnamed = isinstance(value, str) and chosen.casefold() not in heard.talk.casefold()
        is_said = any(value in amount.values for amount in amounts_in(heard.texts[0]))
        total = shares.sum() if is_said else max(shares.sum(), _TUNED["least_share_of_choices"])
        if shares[best] < (_TUNED["sure_of_unnamed_value"] if is_unnamed else _TUNED["sure_of_value"] * total):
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
        numbers = list(dict.fromkeys(int(number) for number in said if number == int(number)))[: _TUNED["most_numbers"]]
        legal = argument.range
        return {str(number): number for number in (*numbers, *_TUNED["usual_numbers"], *legal[:10], legal[-1])}
    choices = argument.choices
    if len(choices) > _TUNED["most_choices"]:
        talk = SequenceMatcher(None, "", heard.talk.casefold(), autojunk=False)
        choices = sorted(choices, key=lambda choice: -_likeness(choice[1], talk))[: _TUNED["most_choices"]]
    return {words: value for value, words in choices}


def _likeness(choice: str, heard: SequenceMatcher[str]) -> float:
    heard.set_seq1(choice.casefold())
    return heard.find_longest_match().size ** 2 / len(choice)
