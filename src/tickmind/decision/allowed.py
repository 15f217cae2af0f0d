"""The actions that a game allows at one moment."""

from collections.abc import Iterable, Mapping
from typing import Any

from tickmind.decision.answer import Answer, normalised
from tickmind.decision.checks import shown
from tickmind.decision.decision import Allowed, Decision
from tickmind.errors import StateError


class BadAllowed(StateError):
    def __init__(self, message: str, usable: Allowed) -> None:
        super().__init__(message)
        self.usable = usable
        """The real actions among those given. The fallback keeps to them."""


def read_allowed(decision: Decision, allowed: Iterable[str] | None) -> Allowed:
    if allowed is None:
        return None
    given: set[Any]
    try:
        given = {allowed} if isinstance(allowed, str) else set(allowed)
    except TypeError:
        given = set()
    known = tuple([action for action in decision.actions if action in given])
    if not known or len(known) < len(given):
        expected = f"one or more of {', '.join(decision.actions)}"
        raise BadAllowed(f"allowed must list {expected}; got {shown(allowed)}", known or None)
    return None if len(known) == len(decision.actions) else known


def restrict(answer: Answer, allowed: Allowed) -> Answer | None:
    """The answer with only these actions in it, or `None` if it says nothing about them."""
    if allowed is None:
        return answer
    if answer.probabilities is None:
        return answer if answer.action in allowed else None
    found = normalised({action: answer.probabilities.get(action, 0.0) for action in allowed})
    if found is None:
        return None
    action, probabilities = found
    return recast(answer, answer.action if answer.action in allowed else action, probabilities)


def recast(answer: Answer, action: str, probabilities: Mapping[str, float]) -> Answer:
    """The same judgement with this action picked. A reason was given for the model's own pick, so it may not hold."""
    reason = answer.reason if action == answer.action else None
    return Answer(action, answer.source, probabilities, probabilities[action], answer.params, reason, answer.model)
