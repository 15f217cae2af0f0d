"""What a decision comes to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NoReturn, Self, get_args

Source = Literal["model", "cache", "student", "near", "forced", "fallback", "rule", "guess"]
SOURCES: tuple[Source, ...] = get_args(Source)
"""Recordings store a source by its place here, so a new one goes last."""
GUESSES = "student", "near", "guess"
"""The sources whose calls are audited."""


class Frozen(dict[str, float]):
    """A dict that cannot change. Unlike a mapping proxy it prints, copies and goes into JSON as a dict does."""

    __slots__ = ()

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("an answer is shared by all who get it, so it cannot be changed; copy it with dict()")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, float]]]:
        return type(self), (dict(self),)


_NO_PARAMS = Frozen()


@dataclass(frozen=True, slots=True)
class Answer:
    """An action and where it came from. `probabilities` cover the allowed actions, and are `None` when unknown."""

    action: str
    source: Source
    probabilities: Mapping[str, float] | None = None
    confidence: float | None = None
    params: Mapping[str, float] = field(default=_NO_PARAMS)
    reason: str | None = None
    model: str | None = None


def normalised(weights: Mapping[str, float]) -> tuple[str, Frozen] | None:
    """The likeliest action, the first of any that tie, and the weights as probabilities. `None` if all are zero."""
    total = sum(weights.values())
    if total <= 0:
        return None
    return max(weights, key=weights.__getitem__), Frozen({action: w / total for action, w in weights.items()})


def frozen(answer: Answer) -> Answer:
    """One that was read from a file, with mappings that cannot change."""
    shares = None if answer.probabilities is None else Frozen(answer.probabilities)
    return replace(answer, probabilities=shares, params=Frozen(answer.params))
