"""Any Python function as a model."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from msgspec.structs import replace

from tickmind.decision import checks
from tickmind.decision.answer import Answer, normalised
from tickmind.decision.checks import shown
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.features import Text
from tickmind.errors import DefinitionError
from tickmind.inference import fingerprint
from tickmind.inference.amounts import KnownAmounts
from tickmind.inference.budget import Budget, check_budget
from tickmind.inference.calls import Call, Offer, checked_arguments
from tickmind.inference.identity import Identity, digest
from tickmind.inference.model import Failure, ModelAnswer, Outcome
from tickmind.inference.speech import Speech
from tickmind.inference.speech_filter import SpeechFilter

Choice = str | Mapping[str, float]
_MAX_REASON_CHARS = 2000


@dataclass(frozen=True, slots=True)
class FunctionModel:
    """`fn(decision, state)` returns an action id, or a mapping of ids to probabilities; a pair of that and params; or
    an `Answer`, to give a reason too.

    It gets a copy of the state, on a thread of its own, and answers `concurrency` states at a time, each in `latency`
    seconds. In lockstep it runs inside `tick`, and `latency` is game time.
    """

    fn: Callable[[Decision, dict[str, Any]], Choice | tuple[Choice, Mapping[str, float | str]] | Answer | None]
    _: KW_ONLY
    latency: float = 0.0
    concurrency: int = 1
    name: str | None = None
    """Its identity in a store. By default that is the function's name, its code and the values that it reads."""
    budget: Budget | None = None
    on_device: bool = True
    """Say false if the function calls a service."""
    say: Callable[[list[dict[str, str]]], str | Iterable[str]] | None = None
    """For dialogue: from messages, each with a role and a content, to the reply or its pieces."""

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise DefinitionError(f"FunctionModel takes a function of a decision and a state; got {shown(self.fn)}")
        if not (self.say is None or callable(self.say)):
            raise DefinitionError(f"say must be a function of a list of messages; got {shown(self.say)}")
        checks.number(self.latency, "latency", 0)
        checks.count(self.concurrency, "concurrency", 1, 1024)
        if self.name is not None:
            checks.text(self.name, "name")
        checks.flag(self.on_device, "on_device")
        check_budget(self.budget)
        if self.budget and (self.budget.tokens is not None or self.budget.prices):
            raise DefinitionError("a function has no tokens to count, so its budget can only limit its requests")

    @property
    def _name(self) -> str:
        return self.name or str(getattr(self.fn, "__name__", type(self.fn).__name__))

    def _identity(self) -> Identity:
        if self.name:
            return Identity(f"function {self.name}")
        code = hashlib.sha256(repr(fingerprint.of_code(self.fn)).encode()).hexdigest()[:16]
        return Identity(f"function {self._name} {code}", digest(fingerprint.of_data(self.fn)))

    def _answer(self, decision: Decision, state: Mapping[str, Any], allowed: Allowed) -> Outcome:
        try:
            return _outcome(self.fn(decision._narrowed(allowed), dict(state)), decision, allowed)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # such as asyncio.CancelledError, which would end the thread
            return Failure(f"it raised {error!r}")

    def _speak(
        self, speech: Speech, say: Callable[[str], None], is_stopped: Callable[[], bool]
    ) -> Call | Failure | None:
        messages = [{"role": role, "content": text} for role, text, _ in speech.turns]
        try:
            if speech.offer:
                return self._call(speech, speech.offer, messages)
            self._say(speech, messages, say, is_stopped)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return Failure(f"it raised {error!r}")
        return None

    def _call(self, speech: Speech, offer: Offer, messages: list[dict[str, str]]) -> Call | Failure:
        """An action is picked by `fn`, like any other, with its arguments in the place of params."""
        actions = {action: spec.words for action, spec in offer.actions.items()}
        prompt, first = speech.turns[0].text, next(iter(actions))
        decision = Decision("talk", prompt=prompt, features={"said": Text()}, actions=actions, fallback=first)
        reply = self.fn(decision, {"said": speech.turns[-1].text, "messages": messages})
        choice, arguments = reply if isinstance(reply, tuple) and len(reply) == 2 else (reply, {})
        if choice is None:
            return Call()
        outcome = _outcome(choice, decision, None)
        if isinstance(outcome, Failure):
            return outcome
        return checked_arguments(outcome.action, offer.actions[outcome.action], arguments)

    def _say(
        self, speech: Speech, messages: list[dict[str, str]], say: Callable[[str], None], is_stopped: Callable[[], bool]
    ) -> None:
        """Its words may be the game's own, so its numbers are checked only where the game's facts have some."""
        assert self.say
        assert speech.sampling
        amounts = KnownAmounts(speech.facts() if speech.has_facts else ())
        output = SpeechFilter(speech, say, None if amounts.is_empty else amounts)
        room = speech.sampling.max_chars
        try:
            pieces = self.say(messages)
            for piece in [pieces] if isinstance(pieces, str) else pieces:
                output.add(piece[:room].encode(errors="replace").decode())
                if (room := room - len(piece) - 1) <= 0 or output.is_over or is_stopped():
                    break
        finally:
            output.finish(is_cut=room <= 0)


def _outcome(reply: object, decision: Decision, allowed: Allowed) -> Outcome:
    params: object = {}
    reason = None
    if isinstance(reply, Answer):
        params, reason = reply.params, reply.reason
        reply = reply.probabilities or reply.action
    elif isinstance(reply, tuple) and len(reply) == 2:
        reply, params = reply
    outcome = _checked(reply, decision, allowed)
    if isinstance(outcome, Failure) or not (params or reason):
        return outcome
    reason = reason and str(reason)[:_MAX_REASON_CHARS].encode(errors="replace").decode()
    return replace(outcome, params=dict(decision._read_params(params)), reason=reason)


def _checked(reply: object, decision: Decision, allowed: Allowed) -> Outcome:
    legal = allowed or tuple(decision.actions)
    if isinstance(reply, str) and reply in legal:
        return ModelAnswer(str(reply))
    if isinstance(reply, Mapping) and reply.keys() <= decision.actions.keys():
        weights = {action: float(reply.get(action, 0)) for action in legal}
        if min(weights.values()) >= 0 and math.isfinite(sum(weights.values())) and (found := normalised(weights)):
            return ModelAnswer(*found)
    return Failure(f"it answered {shown(reply)}; expected one of {', '.join(legal)}, or their probabilities")
