"""The words that the embedded model is shown to understand a player's line: worked examples, and then a form."""

from collections.abc import Sequence
from string import ascii_uppercase

from tickmind.data_files import THRESHOLDS, WORDING
from tickmind.inference.calls import ActionSpec, Argument, Offer
from tickmind.inference.speech import Turn, quotable

_WORDS: dict[str, str] = WORDING["call"]
_SPEAKERS: dict[str, str] = WORDING["call"]["turn"]
_TUNED = THRESHOLDS["call"]

SYSTEM, TASK, WORKED_EXAMPLES = _WORDS["system"], _WORDS["task"], _WORDS["worked_examples"]
NOTHING, ARGUMENTS = _WORDS["nothing"], _WORDS["before_arguments"]
LETTERS = [f" {letter}" for letter in ascii_uppercase]


def character(persona: str, offer: Offer) -> str:
    """What stays the same from line to line comes first."""
    actions = "; ".join(map(_listed, offer.actions.values()))
    head = _WORDS["character"].format(persona=quotable(persona[: _TUNED["persona_chars"]]), actions=actions)
    examples = (_example(action, *example) for action in offer.actions.values() for example in action.examples)
    context = _turn("system", offer.context[: _TUNED["context_chars"]]) if offer.context else ""
    return head + "".join(examples) + context


def recent(turns: Sequence[Turn]) -> str:
    return "".join(_turn(turn.role, turn.text[: _TUNED["turn_chars"]]) for turn in turns[-_TUNED["turns"] :])


def line(text: str) -> str:
    return _turn("user", text) + _WORDS["before_kind"]


def players_wish(text: str) -> str:
    return _turn("user", text) + _WORDS["before_wish"]


def line_to_answer(text: str) -> str:
    return _turn("user", text) + _WORDS["before_letter"]


def multiple_choice(persona: str, offer: Offer) -> str:
    """The task of the second opinion, which has no worked examples. Its last choice is to do nothing."""
    choices = zip(ascii_uppercase, [*map(_with_examples, offer.actions.values()), _WORDS["only_talk"]], strict=False)
    listed = "".join(_WORDS["choice"].format(letter=letter, words=words) for letter, words in choices)
    return _WORDS["multiple_choice"].format(persona=persona[: _TUNED["persona_chars"]], choices=listed)


def kind(name: str) -> str:
    return _WORDS["kind"].format(article="an" if name[0] in "aeiou" else "a", kind=name)


def action(words: str) -> str:
    return _WORDS["action"].format(words=quotable(words))


def argument(name: str) -> str:
    return _WORDS["argument"].format(name=quotable(name.replace("_", " ")))


def value(words: str) -> str:
    return _WORDS["value"].format(words=quotable(words))


def _turn(role: str, text: str) -> str:
    return _SPEAKERS[role].format(text=quotable(text))


def _with_examples(spec: ActionSpec) -> str:
    examples = " or ".join(f'"{quotable(said)}"' for said, _ in spec.examples)
    return _WORDS["choice_with_examples"].format(words=spec.words, examples=examples) if examples else spec.words


def _listed(spec: ActionSpec) -> str:
    arguments = "; ".join(f"{argument(name).lstrip()} {_choices(each)}" for name, each in spec.arguments.items())
    return quotable(f"{spec.words} ({arguments})" if arguments else spec.words)


def _choices(given: Argument) -> str:
    words, most = [words for _, words in given.choices], _TUNED["most_listed"]
    return " / ".join([*words[:most], *["..."] * (len(words) > most)]) or _WORDS["any_number"]


def _example(spec: ActionSpec, said: str, values: dict[str, str | int | bool]) -> str:
    arguments = "".join(argument(name) + value(spec.arguments[name].words_of(each)) for name, each in values.items())
    filled_in = ARGUMENTS + arguments + _WORDS["after_arguments"] if values else ""
    return line(said) + kind(_WORDS["kind_of_example"]) + action(spec.words) + filled_in
