"""Reading a served model's reply, in all the forms that models really send."""

import contextlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from tickmind.decision.answer import normalised
from tickmind.decision.checks import shown
from tickmind.decision.prompt_spec import ParamPrompt
from tickmind.inference.model import ModelAnswer, Usage

T = TypeVar("T")
Ending = Literal["whole", "cut", "filtered"]
"""A reply is cut at the limit on its tokens, and filtered by the server's moderation."""

_MAX_REASON_CHARS, _MAX_LONG_REASON_CHARS = 300, 900
MAX_OPENINGS = 32
_ACTION_KEY = re.compile(r'"action"\s*:\s*"', re.IGNORECASE)
_ENTRY_KEY = re.compile(r'"(r\d{1,6})"\s*:\s*', re.IGNORECASE)
_TEXT_FIELD = re.compile(r'"([^"\\]{1,200})"\s*:\s*"([^"\\]{0,2000})"')


class IllegalReply(Exception):
    """Its words go back to the model, which gets one more try."""


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    top_logprobs: Mapping[str, float]
    """The log probabilities of what might have stood here, itself included."""


@dataclass(frozen=True, slots=True)
class RawReply:
    """A whole one, with its reasoning taken out, or a piece of a stream."""

    text: str
    tokens: Sequence[Token] = ()
    usage: Usage | None = None
    """If the server says."""
    has_reasoning: bool = False
    ending: Ending | None = None


def read_reply(reply: RawReply, actions: Mapping[str, str], params: Sequence[ParamPrompt]) -> ModelAnswer:
    """`actions` has the words of each legal action."""
    said = said_in(reply)
    answer = _model_answer(fields_in(said), said, actions, params, _MAX_REASON_CHARS)
    return replace(answer, probabilities=_probabilities(reply.tokens, answer.action, list(actions)))


def read_group(
    reply: RawReply, queries: Mapping[str, Mapping[str, str]], params: Sequence[ParamPrompt], *, at_length: bool
) -> dict[str, ModelAnswer | str]:
    """For each query, given its legal actions: its answer, or what is wrong with its entry."""
    said, at, entries = said_in(reply), 0, dict[str, list[Any]]()
    for _ in range(MAX_OPENINGS * len(queries)):
        if (key := _ENTRY_KEY.search(said, at)) is None:
            break
        try:
            value, at = json.JSONDecoder(strict=False).raw_decode(said, key.end())
        except (ValueError, RecursionError):
            at = key.end()
        else:
            entries.setdefault(key[1].lower(), []).append(value)
    most_chars = _MAX_LONG_REASON_CHARS if at_length else _MAX_REASON_CHARS
    return {key: _entry(entries.get(key, []), actions, params, most_chars) for key, actions in queries.items()}


def _entry(
    given: list[Any], actions: Mapping[str, str], params: Sequence[ParamPrompt], most_chars: int
) -> ModelAnswer | str:
    if len(given) != 1:
        return "it was given more than once" if given else "it was missing"
    try:
        return _model_answer(
            given[0] if isinstance(given[0], dict) else {"action": given[0]}, "", actions, params, most_chars
        )
    except IllegalReply as error:
        return str(error)


def said_in(reply: RawReply) -> str:
    """Of a reply that was cut off, nothing: it may have been reasoning, or about to say otherwise."""
    if reply.ending == "cut":
        raise IllegalReply("it was cut off for its length")
    if reply.ending == "filtered":
        raise IllegalReply("it was stopped by the server's content filter")
    return reply.text


def _model_answer(
    given: Mapping[str, Any], said: str, actions: Mapping[str, str], params: Sequence[ParamPrompt], most_chars: int
) -> ModelAnswer:
    fields = {key.lower(): value for key, value in given.items()}
    by_words = {words: action for action, words in actions.items()}
    by_id = {action: action for action in actions}
    action = match(fields.get("action", said), by_words | by_id)
    if action is None:
        got = shown(fields["action"]) if "action" in fields else "no action"
        raise IllegalReply(f'"action" must be one of {json.dumps(list(actions), ensure_ascii=False)}; got {got}')
    levels = fields["params"] if isinstance(fields.get("params"), dict) else fields
    values = {param.name: _param(param, match(param.name, levels)) for param in params}
    reason = " ".join(fields["reason"].split()) if isinstance(fields.get("reason"), str) else ""
    reason = reason[:most_chars].encode(errors="replace").decode()
    return ModelAnswer(action, None, values or None, reason or None)


def fields_in(text: str) -> dict[str, Any]:
    """The last object with an action, wherever it stands; or, of one that is closed but no JSON, its plain fields."""
    found = None
    for opening in islice(re.finditer(r"\{", text), MAX_OPENINGS):
        with contextlib.suppress(ValueError, RecursionError):
            value, _ = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
            found = value if "action" in map(str.lower, value) else found
    return found or dict(_TEXT_FIELD.findall(text[: text.rfind("}") + 1]))


def match(given: object, choices: Mapping[str, T]) -> T | None:
    """Letter case and stray punctuation are forgiven, unless they are all that tells two choices apart."""

    def bare(text: str) -> str:
        return text.strip(" \n\r\t.\"'`*").casefold()

    if type(given) not in (str, int):
        return None
    if (text := str(given)) in choices:
        return choices[text]
    found = [value for key, value in choices.items() if bare(key) == bare(text)]
    return found[0] if found and all(value == found[0] for value in found) else None


def _param(param: ParamPrompt, given: object) -> float:
    levels = dict(param.levels)
    if (value := match(given, levels)) is not None:
        return value
    if (
        isinstance(given, int | float)
        and not isinstance(given, bool)
        and min(levels.values()) <= given <= max(levels.values())
    ):
        return float(given)
    raise IllegalReply(
        f'"{param.name}" must be one of {json.dumps(list(levels), ensure_ascii=False)}; got {shown(given)}'
    )


def _probabilities(tokens: Sequence[Token], chosen: str, actions: list[str]) -> dict[str, float] | None:
    """Follows the tokens of the chosen id. Each other candidate is a vote for the ids that it could have begun."""
    text = "".join(token.text for token in tokens)
    starts = [key.end() for key in _ACTION_KEY.finditer(text) if text.startswith(f'{chosen}"', key.end())]
    if not starts:
        return None
    spelled = {action: f'{text[: starts[-1]]}{action}"' for action in actions}

    def begun_by(opening: str) -> list[str]:
        return [action for action, whole in spelled.items() if whole.startswith(opening) or opening.startswith(whole)]

    weights, path, at = dict.fromkeys(actions, 0.0), 1.0, 0
    for token in tokens:
        before, at = at, at + len(token.text)
        if at <= starts[-1]:
            continue
        if len(token.top_logprobs) < 2 or token.text not in token.top_logprobs:
            return None
        shares = {candidate: math.exp(min(log, 0)) for candidate, log in token.top_logprobs.items()}
        for candidate, share in shares.items():
            if candidate != token.text and before + len(candidate) > starts[-1]:
                begun = begun_by(text[:before] + candidate)
                for action in begun:
                    weights[action] += path * share / len(begun)
        path *= shares[token.text]
        if len(begun_by(text[:at])) == 1:
            break
    weights[chosen] += path
    found = normalised(weights)
    return dict(found[1]) if found and found[1][chosen] > 0 else None
