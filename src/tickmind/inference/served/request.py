"""What a served model is asked."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from tickmind.decision.prompt_spec import ParamPrompt, PromptSpec
from tickmind.inference.model import GroupQuery, Query
from tickmind.inference.speech import Speech, quotable

_MAX_EXAMPLES = 24
_MANNER = (
    "\n\nYou are a character in a game. Give only the words that you say aloud: one to three short sentences. "
    "State no number that you were not given, and do not repeat your earlier phrases."
)
_OF_LORE = " Answer questions about the world only from what you are told here. Otherwise say that you do not know."


def legal_actions(spec: PromptSpec, query: Query) -> dict[str, str]:
    return {action: words for action, words in spec.actions if query.allowed is None or action in query.allowed}


def message(spec: PromptSpec, query: Query) -> str:
    """One user turn, since some chat templates have no system turn. What varies comes last, for servers' caches."""
    parts = [
        *_opening(spec),
        f"Reply with JSON alone, in this form: {quoted(_form(spec, 'one short sentence'))}",
        action_list(legal_actions(spec, query).items()),
        f"{query.situation} What should you do?",
    ]
    return "\n\n".join(filter(None, parts))


def schema(spec: PromptSpec, query: Query) -> dict[str, Any]:
    """Only texts, enums and closed objects with all keys required, which every service's subset of JSON Schema has."""
    properties = {"action": one_of(list(legal_actions(spec, query)))}
    if spec.params:
        properties["params"] = closed({param.name: one_of(_level_words(param)) for param in spec.params})
    return closed(properties | {"reason": {"type": "string"}})


def group_message(spec: PromptSpec, group: GroupQuery, queries: Mapping[str, Query]) -> str:
    """Each query's text is a JSON string, so that no profile or memory can pass for another query."""
    reason = "two or three sentences, in the first person" if group.at_length else "one short sentence"
    people = [
        f"{quoted(key)}: {quoted(query.situation)}"
        + (f" May choose only {quoted(query.allowed)}." if query.allowed else "")
        for key, query in queries.items()
    ]
    parts = [
        *_opening(spec),
        "Decide as each of the people below would. They do not know of each other, and need not choose alike.",
        f"Reply with JSON alone, with one entry for each key, in this form: {quoted({'<key>': _form(spec, reason)})}",
        action_list(spec.actions),
        group.world and f"The same for all: {quoted(group.world)}",
        "\n".join(["The people, by key:", *people]),
    ]
    return "\n\n".join(filter(None, parts))


def group_schema(spec: PromptSpec, queries: Mapping[str, Query]) -> dict[str, Any]:
    return closed({key: schema(spec, query) for key, query in queries.items()})


def conversation(speech: Speech, *, system: bool) -> list[dict[str, str]]:
    """Few templates take a system turn after the first, so the game speaks in the user's, and the player is quoted."""
    persona, *turns = speech.turns
    manner = "" if speech.plain else _MANNER + _OF_LORE * speech.has_lore
    messages = [{"role": "system" if system else "user", "content": persona.text + manner}]
    for role, text, _ in turns:
        text = f'The player says: "{quotable(text)}"' if role == "user" and not speech.plain else text
        if role == "assistant" and messages[-1]["role"] == "system":  # some templates want the user to begin
            messages.append({"role": "user", "content": "The player comes near."})
        if (side := role if role == "assistant" else "user") == messages[-1]["role"]:
            text = f"{messages.pop()['content']}\n{text}"
        messages.append({"role": side, "content": text})
    return messages


def _opening(spec: PromptSpec) -> list[str]:
    stride = math.ceil(len(spec.examples) / _MAX_EXAMPLES) or 1
    examples = spec.examples[::stride]
    lines = (f"Example: {situation} The action is {quoted(action)}." for situation, action in examples)
    return [spec.prompt.strip(), "\n".join(lines)]


def _form(spec: PromptSpec, reason: str) -> dict[str, Any]:
    form: dict[str, Any] = {"action": "<id>"}
    if spec.params:
        form["params"] = {param.name: " | ".join(_level_words(param)) for param in spec.params}
    return form | {"reason": f"<{reason}>"}


def _level_words(param: ParamPrompt) -> list[str]:
    return [words for words, _ in param.levels]


def action_list(actions: Iterable[tuple[str, str]]) -> str:
    lines = [f"{quoted(action)}: {words}" for action, words in actions]
    return "\n".join(["The actions, by id:", *lines])


def quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def one_of(texts: list[str]) -> dict[str, Any]:
    return {"type": "string", "enum": texts}


def closed(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
