"""A served model reads a prompt in one reply. What it states becomes a draft, so that the examples check it too."""

import contextlib
import json
import re
from itertools import islice
from typing import Any

from msgspec import Struct, ValidationError, convert

from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.decision.features import ranges_in_words
from tickmind.inference.reading.draft import MAX_CANDIDATES, Candidate, Draft, Options
from tickmind.inference.reading.mentions import masks_of
from tickmind.inference.reading.phrases import sentences_of
from tickmind.inference.reading.variables import Variable, variables_of
from tickmind.inference.served import request
from tickmind.inference.served.reply import MAX_OPENINGS, IllegalReply, RawReply, match, said_in

_TASK = """\
A game designer wrote the text below for a character. Translate it into rules.

- The first rule whose conditions all hold is followed. So list the rules by priority, not by their place in the text.
- A condition lists the values of one fact for which it holds. For "unless" or "not", list all of the other values.
- Repeat a condition that an earlier sentence has set up, if it still applies.
- A rule with no conditions takes whatever is left. Give one only if the text does.
- With "never": true, a rule forbids its action under its conditions.
- Give only rules that the text states. A personality, a motive or a story is no rule, and then the list may be empty.
- "sentence" is the number of the sentence that states the rule."""
_RULE_FORM = {"sentence": 1, "action": "<id>", "never": False, "when": [{"fact": "<name>", "values": ["<value>"]}]}
_SURE = 0.999
_PRESENCE = 1 - 1e-7  # an example against a rule is more likely an exception to it than the end of it
_MOST_OTHER_MASKS = 8
_RANK_STEP = 8.0


class _Condition(Struct):
    fact: str
    values: list[str] | str


class _Rule(Struct):
    sentence: int
    action: str
    never: bool = False
    when: list[_Condition] = []


class ReadingRequest:
    def __init__(self, decision: Decision) -> None:
        self._decision, self._sentences = decision, sentences_of(decision.prompt)
        self._variables = variables_of(decision._grid)

    def message(self) -> str:
        """The examples are left out. They check the reading afterwards, and may change without a new one."""
        facts = []
        for each in self._variables:
            values = [f"{words} ({span})" if span not in ("", words) else words for words, span in _with_spans(each)]
            label = f" ({each.label})" if each.label else ""
            facts.append(f"{request.quoted(each.name)}{label}: {request.quoted(values)}")
        text = [f"{number}: {request.quoted(sentence)}" for number, sentence in enumerate(self._sentences, 1)]
        parts = [
            _TASK,
            f"Reply with JSON alone, in this form: {request.quoted({'rules': [_RULE_FORM]})}",
            "\n".join(["The facts, with their values:", *facts]),
            request.action_list(self._decision.actions.items()),
            "\n".join(["The text, by sentence:", *text]),
        ]
        return "\n\n".join(parts)

    def schema(self) -> dict[str, Any]:
        fact, values = request.one_of([each.name for each in self._variables]), _list_of({"type": "string"})
        rule = {"sentence": {"type": "integer"}, "action": request.one_of(list(self._decision.actions))}
        rule |= {"never": {"type": "boolean"}, "when": _list_of(request.closed({"fact": fact, "values": values}))}
        return request.closed({"rules": _list_of(request.closed(rule))})

    def draft(self, reply: RawReply) -> Draft:
        rules = _rules_in(said_in(reply))
        if len(rules) > MAX_CANDIDATES:
            raise IllegalReply(f"it has {len(rules)} rules, and the limit is {MAX_CANDIDATES}")
        candidates = [self._candidate(rule, place) for place, rule in enumerate(rules)]
        return Draft(self._sentences, candidates, 0.5 if any(each.default for each in candidates) else 0.1)

    def _candidate(self, rule: _Rule, place: int) -> Candidate:
        actions = {action: index for index, action in enumerate(self._decision.actions)}
        if (action := match(rule.action, actions)) is None:
            raise IllegalReply(f'"action" must be one of {request.quoted(list(actions))}; got {shown(rule.action)}')
        if not 1 <= rule.sentence <= len(self._sentences):
            raise IllegalReply(f'"sentence" must be from 1 to {len(self._sentences)}; got {rule.sentence}')
        masks = [variable.full for variable in self._variables]
        for condition in rule.when:
            index = match(condition.fact, {each.name: index for index, each in enumerate(self._variables)})
            if index is None:
                raise IllegalReply(f"there is no fact {shown(condition.fact)}")
            masks[index] &= _mask(self._variables[index], condition.values)
        if not all(masks):
            raise IllegalReply(f"the conditions of rule {place + 1} can never hold together")
        is_default = all(mask == variable.full for mask, variable in zip(masks, self._variables, strict=True))
        if is_default and rule.never:
            raise IllegalReply(f"rule {place + 1} forbids an action, so it needs a condition")
        conditions, rank = list(map(_options, self._variables, masks)), _RANK_STEP * place
        return Candidate(action, rule.sentence - 1, rule.never, _PRESENCE, _SURE * is_default, conditions, rank)


def _rules_in(text: str) -> list[_Rule]:
    """Of the last object that has any, wherever it stands."""
    found = None
    for opening in islice(re.finditer(r'\{\s*"rules"', text), MAX_OPENINGS):
        with contextlib.suppress(ValueError, RecursionError):
            found = json.JSONDecoder(strict=False).raw_decode(text, opening.start())[0]["rules"]
    if found is None:
        raise IllegalReply('it has no whole JSON object with "rules"')
    try:
        return convert(found, list[_Rule], strict=False)
    except ValidationError as error:
        raise IllegalReply(str(error)) from None


def _mask(variable: Variable, given: list[str] | str) -> int:
    bits: dict[str, int] = {"false": 1, "true": 2} if variable.is_flag else {}
    for value, (words, span) in enumerate(_with_spans(variable)):
        for spelling in words, f"{words} ({span})":
            bits[spelling] = bits.get(spelling, 0) | 1 << value
    mask = 0
    for value_given in [given] if isinstance(given, str) else given:
        if (bit := match(value_given, bits)) is None:
            raise IllegalReply(f'"{variable.name}" takes {request.quoted(variable.words)}; got {shown(value_given)}')
        mask |= bit
    return mask


def _options(variable: Variable, mask: int) -> Options:
    """The stated mask is all but sure. Those that differ least from it are there for the examples to call for."""
    others = sorted(set(masks_of(variable)) - {mask}, key=lambda other: ((other ^ mask).bit_count(), other))
    others = [variable.full] * (mask != variable.full) + others[:_MOST_OTHER_MASKS]
    return [(mask, _SURE), *((other, (1 - _SURE) / len(others)) for other in others)]


def _with_spans(variable: Variable) -> list[tuple[str, str]]:
    spans = ranges_in_words(variable.edges) if variable.edges else [""] * len(variable.words)
    return list(zip(variable.words, spans, strict=True))


def _list_of(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}
