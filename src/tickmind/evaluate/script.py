"""A script of a player's lines, each with the call and the facts that it should get, for a game's CI."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from tickmind.decision.file import parse_file
from tickmind.dialogue.action import Action
from tickmind.dialogue.conversation import Conversation
from tickmind.dialogue.reply import Reply
from tickmind.errors import DefinitionError
from tickmind.inference.amounts import amounts_in
from tickmind.mind import Mind


class ScriptAction(Struct, forbid_unknown_fields=True):
    words: str
    arguments: dict[str, Any] = {}
    examples: list[Any] = []
    result: str | None = None
    """With each argument's name in braces."""


class Line(Struct, forbid_unknown_fields=True):
    say: str
    action: str | bool | None = None
    """False for none. Left out, it is not checked."""
    arguments: dict[str, Any] = {}
    facts: list[str | list[str]] = []
    """Each must be in the reply; of a list, any."""
    context: str | None = None
    note: str | None = None
    history: list[str] | None = None
    """With this, the conversation begins afresh from these turns, the player's first."""


class Script(Struct, forbid_unknown_fields=True):
    lines: list[Line]
    version: Literal[1] = 1
    persona: str | None = None
    world: str | None = None
    context: str | None = None
    lore: str | list[str] = []
    actions: dict[str, str | ScriptAction] = {}


class Played(NamedTuple):
    line: Line
    reply: Reply
    faults: list[str]


def read_script(path: Path) -> Script:
    try:
        script = msgspec.convert(parse_file(path), Script)
        actions = actions_of(script)
        if not script.lines:
            raise DefinitionError("it has no lines")
        for number, line in enumerate(script.lines, 1):
            _check_expectation(f"line {number}", line, actions)
    except (msgspec.ValidationError, DefinitionError) as error:
        raise DefinitionError(f"{path}: {error}") from None
    files = [script.lore] if isinstance(script.lore, str) else script.lore
    script.lore = [str(path.parent / file) for file in files]
    return script


def actions_of(script: Script) -> dict[str, Action]:
    actions = {}
    for name, given in script.actions.items():
        form = ScriptAction(given) if isinstance(given, str) else given
        run = partial(_filled_in, form.result)
        actions[name] = Action(form.words, arguments=form.arguments, run=run, examples=form.examples)
    return actions


def play(script: Script, mind: Mind, talk: Conversation, **options: Any) -> Iterator[Played]:
    """Blocks for each line. `options` are for `reply_to`."""
    actions = actions_of(script)
    for line in script.lines:
        if line.history is not None:
            roles = (("user", "assistant")[place % 2] for place in range(len(line.history)))
            messages = [{"role": role, "content": text} for role, text in zip(roles, line.history, strict=True)]
            talk.load({"version": 1, "messages": messages})
        if line.note:
            talk.note(line.note)
        reply = talk.reply_to(line.say, context=line.context or script.context, actions=actions, **options)
        while not reply.done:
            mind.wait(0.05)
        yield Played(line, reply, list(_faults(line, reply)))


def call_in_words(action: str | bool | None, arguments: dict[str, Any]) -> str:
    listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    return f"{action}({listed})" if action else "no action"


def _check_expectation(where: str, line: Line, actions: dict[str, Action]) -> None:
    if line.action is True or (line.action and line.action not in actions):
        raise DefinitionError(f"{where}: action must be false, or one of {', '.join(actions)}; got {line.action}")
    arguments = actions[line.action]._spec.arguments if line.action else {}
    for name, value in line.arguments.items():
        if name not in arguments or not arguments[name].allows(value):
            raise DefinitionError(f"{where}: its action does not take {name}={value!r}")


def _filled_in(result: str | None, /, **arguments: object) -> str | None:
    return result and re.sub(r"\{([^{}]*)\}", lambda name: str(arguments.get(name[1], name[0])), result)


def _faults(line: Line, reply: Reply) -> Iterator[str]:
    if reply.source != "model":
        yield "the line or its reply was blocked" if reply.source == "moderation" else "no model has replied"
    has_arguments = line.arguments.items() <= reply.arguments.items()
    if line.action is not None and not (reply.action == (line.action or None) and has_arguments):
        yield f"expected {call_in_words(line.action, line.arguments)}"
    for fact in line.facts:
        wordings = [fact] if isinstance(fact, str) else fact
        if not any(_states(reply.text, wording) for wording in wordings):
            yield f"expected the reply to say {' or '.join(map(repr, wordings))}"


def _states(text: str, fact: str) -> bool:
    """A word may go on, as into its plural, but "rice" is not in "price"."""
    return bool(re.search(rf"(?<![a-z]){re.escape(_comparable(fact))}", _comparable(text)))


def _comparable(text: str) -> str:
    """So that "ten" is 10, and 10 is no part of 100."""
    for amount in reversed(list(amounts_in(text))):
        text = f"{text[: amount.start]}<{amount.values[0]}>{text[amount.end :]}"
    return " ".join(text.casefold().replace("\u2019", "'").split())
