"""The forms in which a simulation asks a decision. There the rate of each action is the result.

A game wants the right action, so it calibrates the model, reads the prompt into rules and lets examples fix their
cells. Each of those would change the rates, so these forms have none of them.
"""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from tickmind.decision.decision import Decision
from tickmind.decision.features import Text
from tickmind.decision.grid import Cell, Grid, State

_KEPT = 4096


class _SituationGrid(Grid):
    """A cell is a whole situation in words, with the state that a function gets for it."""

    def describe(self, cell: Cell) -> str:
        assert isinstance(cell, tuple)
        return str(cell[1])

    def sample(self, cell: Cell) -> dict[str, Any]:
        assert isinstance(cell, tuple)
        return dict(json.loads(cell[2]))


def situation_cell(words: str, state: State) -> Cell:
    """A cell of a decision from `in_situations`."""
    return 0, words, json.dumps(state, default=str)


@lru_cache(maxsize=_KEPT)
def for_rates(decision: Decision) -> Decision:
    """With the model's own probabilities. A served model still sees the examples."""
    if decision._original:
        return decision
    plain = _rebuilt(decision, decision)
    return plain._changed(_content=decision._content)


@lru_cache(maxsize=_KEPT)
def in_situations(decision: Decision) -> Decision:
    """For questions that say more than a cell can, such as a profile or a missing value."""
    features = {"situation": Text(), "state": Text()}
    rebuilt = _rebuilt(decision, decision._original or decision, features=features, rules=(), max_error=0.0)
    return rebuilt._changed(_grid=_SituationGrid(rebuilt.features), _key=f"{rebuilt._key} in situations")


@lru_cache(maxsize=_KEPT)
def for_params(decision: Decision, action: str) -> Decision:
    """Asks for the params of that action, whichever one the model would have picked."""
    original = (decision._original or decision)._narrowed((action,))
    name, actions = f"{decision.name}: {action}", dict(original.actions)
    return _rebuilt(decision, original, name=name, actions=actions, fallback=action, rules=())


def reworded(decision: Decision, actions: Mapping[str, str]) -> Decision:
    """With the same actions in other words, and in that order."""
    original = (decision._original or decision)._changed(actions=dict(actions))
    return _rebuilt(decision, original, actions=actions)


def _rebuilt(decision: Decision, original: Decision, **changes: Any) -> Decision:
    kept = "name", "prompt", "features", "actions", "fallback", "rules", "params"
    settings = "guess", "voters", "max_error", "ttl", "hard", "on_device", "min_confidence"
    arguments = {name: getattr(decision, name) for name in (*kept, *settings)} | changes
    rebuilt = Decision(**arguments, calibrate=False, read=False)
    examples = tuple(example for example in decision._prompt_spec.examples if example[1] in rebuilt.actions)
    return rebuilt._changed(
        _prompt_spec=replace(rebuilt._prompt_spec, examples=examples),
        _key=f"{rebuilt._key} for the rates of {decision._content}",
        _original=original,
    )
