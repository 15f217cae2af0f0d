"""Asking a served model what a player's line calls for, and reading its reply."""

from typing import Any

from tickmind.decision.checks import shown
from tickmind.inference.calls import KINDS, NOT_NOW, NOT_SAID, ActionSpec, Argument, Call, Offer, checked_arguments
from tickmind.inference.served import request
from tickmind.inference.served.reply import IllegalReply, RawReply, fields_in, match, said_in
from tickmind.inference.served.request import quoted
from tickmind.inference.served.service import Messages
from tickmind.inference.speech import Speech

_OTHER = "something else"
_MAX_ENUM = 200  # some services refuse a larger schema
_TASK = """\
Do not answer the player yet. Say what kind of line that was, and which action it calls for right now. \
Greetings, questions, stories, opinions, refusals and plans call for {nothing}, \
unless an action is an answer to just that. Say whether you are sure."""
_OF_ARGUMENTS = f"""\
Give each argument of that action as the player meant it, even if it is out of range. \
Give "{NOT_SAID}" where you cannot tell or it does not apply, and "{_OTHER}" for what is not among the choices."""


class CallRequest:
    """One flat schema of texts serves all actions, since not every service takes alternatives or null."""

    def __init__(self, speech: Speech, offer: Offer) -> None:
        self._speech, self._offer, self._nothing = speech, offer, "nothing"
        while self._nothing in offer.actions:
            self._nothing += "_"
        self._arguments: dict[str, list[Argument]] = {}
        for spec in offer.actions.values():
            for name, argument in spec.arguments.items():
                self._arguments.setdefault(name, []).append(argument)

    def messages(self) -> Messages:
        form: dict[str, Any] = {"kind": " | ".join(KINDS), "action": "<id>"}
        if self._arguments:
            form["arguments"] = dict.fromkeys(self._arguments, "<value>")
        actions = self._offer.actions
        parts = [
            _TASK.format(nothing=quoted(self._nothing)),
            _OF_ARGUMENTS * bool(self._arguments),
            "\n".join(
                f"Example: {quoted(line)} calls for {quoted(action)}, to {spec.in_words(values)}."
                for action, spec in actions.items()
                for line, values in spec.examples
            ),
            f"Reply with JSON alone, in this form: {quoted(form | {'sure': 'yes | no'})}",
            request.action_list([*((id, _listed(spec)) for id, spec in actions.items()), (self._nothing, "only talk")]),
        ]
        messages = request.conversation(self._speech, system=False)
        messages[-1]["content"] += "".join(f"\n\n{part}" for part in parts if part)
        return messages

    def schema(self) -> dict[str, Any]:
        properties = {"kind": request.one_of([*KINDS]), "action": request.one_of([*self._offer.actions, self._nothing])}
        if self._arguments:
            properties["arguments"] = request.closed({name: _schema(all) for name, all in self._arguments.items()})
        return request.closed(properties | {"sure": request.one_of(["yes", "no"])})

    def call(self, reply: RawReply) -> Call:
        said, actions = said_in(reply), self._offer.actions
        fields = {key.lower(): value for key, value in fields_in(said).items()}
        by_words = {spec.words: action for action, spec in actions.items()} | {"none": self._nothing}
        given = fields.get("action", said)
        action = (
            self._nothing if given is None else match(given, by_words | {id: id for id in (*actions, self._nothing)})
        )
        if action is None:
            raise IllegalReply(f'"action" must be one of {quoted([*actions, self._nothing])}; got {shown(given)}')
        if action == self._nothing:
            return Call()
        is_at_odds = fields.get("kind") in NOT_NOW and bool(actions[action].arguments)
        if is_at_odds or str(fields.get("sure")).lower() in ("no", "false"):
            return Call(action, {}, "unsure")
        values = fields["arguments"] if isinstance(fields.get("arguments"), dict) else fields
        arguments = {
            name: _value(argument, match(name, values)) for name, argument in actions[action].arguments.items()
        }
        return checked_arguments(action, actions[action], arguments)


def _listed(spec: ActionSpec) -> str:
    arguments = (
        f"{name} is one of {quoted([words for _, words in each.choices])}"
        if each.choices
        else f"{name} is a whole number from {each.range[0]} to {each.range[-1]}"
        for name, each in spec.arguments.items()
    )
    return "; ".join([spec.words, *arguments])


def _schema(arguments: list[Argument]) -> dict[str, Any]:
    choices = list(dict.fromkeys(words for argument in arguments for _, words in argument.choices))
    is_closed = all(argument.choices for argument in arguments) and len(choices) <= _MAX_ENUM
    return request.one_of([*choices, NOT_SAID, _OTHER]) if is_closed else {"type": "string"}


def _value(argument: Argument, given: object) -> object:
    text = str(int(given) if isinstance(given, float) and given.is_integer() else given).strip()
    if argument.choices:
        found = match(text, {str(value): value for value, _ in argument.choices} | {w: v for v, w in argument.choices})
        if found is not None:
            return found
    elif text.removeprefix("-").isdecimal() and len(text) < 20:
        return int(text)
    return None if given is None or text.lower() in ("", NOT_SAID) else text
