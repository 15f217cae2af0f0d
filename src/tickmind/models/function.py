"""Any Python function as a model."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tickmind.decision import checks
from tickmind.decision.answer import normalised
from tickmind.decision.checks import shown
from tickmind.decision.decision import Allowed, Decision
from tickmind.errors import DefinitionError
from tickmind.models.model import Failure, Outcome, Verdict


@dataclass(frozen=True, slots=True)
class FunctionModel:
    """`fn(decision, state)` returns an action id, or a mapping of ids to probabilities.

    It gets a copy of the state, on a thread of its own, and answers `concurrency` states at a time, each in `latency`
    seconds. In lockstep it runs inside `tick`, and `latency` is game time.
    """

    fn: Callable[[Decision, dict[str, Any]], str | Mapping[str, float]]
    _: KW_ONLY
    latency: float = 0.0
    concurrency: int = 1

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise DefinitionError(f"FunctionModel takes a function of a decision and a state; got {shown(self.fn)}")
        checks.number(self.latency, "latency", 0)
        checks.count(self.concurrency, "concurrency", 1, 1024)

    @property
    def name(self) -> str:
        return str(getattr(self.fn, "__name__", type(self.fn).__name__))

    def _answer(self, decision: Decision, state: Mapping[str, Any], allowed: Allowed) -> Outcome:
        try:
            return _checked(self.fn(decision._narrowed(allowed), dict(state)), decision, allowed)
        except (Exception, SystemExit) as error:
            return Failure(f"it raised {error!r}")


def _checked(reply: object, decision: Decision, allowed: Allowed) -> Outcome:
    legal = allowed or tuple(decision.actions)
    if isinstance(reply, str) and reply in legal:
        return Verdict(str(reply))
    if isinstance(reply, Mapping) and reply.keys() <= decision.actions.keys():
        weights = {action: float(reply.get(action, 0)) for action in legal}
        if min(weights.values()) >= 0 and math.isfinite(sum(weights.values())) and (found := normalised(weights)):
            return Verdict(*found)
    return Failure(f"it answered {shown(reply)}; expected one of {', '.join(legal)}, or their probabilities")
