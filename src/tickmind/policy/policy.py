"""A baked decision, which answers with no model and no worker."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from tickmind.decision.allowed import BadAllowed, read_allowed, restrict
from tickmind.decision.answer import Answer, Frozen
from tickmind.decision.decision import Allowed
from tickmind.decision.grid import State
from tickmind.errors import DefinitionError, StateError
from tickmind.policy.definition import read_definition
from tickmind.policy.encoding import Encoding
from tickmind.policy.file import Baked, Row, read_baked
from tickmind.policy.rules import Rules
from tickmind.policy.student import LEAST_CONFIDENCE, Student

log = logging.getLogger("tickmind")


class Policy:
    """Answers by its rules, else from its table, else from its student where that is confident, else falls back."""

    def __init__(self, baked: Baked) -> None:
        """Use `Policy.load`."""
        read = [rule for rule in baked.rules if rule.sentence is not None]
        self.decision = decision = read_definition(baked.decision, read, "policy").decision
        if decision._grid.texts:
            raise DefinitionError("a policy cannot have a Text feature")
        if not all(rule.fits(decision._grid, decision.actions) for rule in read):
            raise DefinitionError("its rules may name only its own actions, features and bins")
        if baked.rules and [rule for rule in baked.rules if rule.sentence is None] != [*decision._rules]:
            raise DefinitionError('the written rules in "rules" differ from those of its decision; bake it again')
        self._rules = Rules(decision, read, baked.model)
        self._table = {cell: self._answer(cell, row, baked.model) for cell, row in baked.table.items()}
        self._table |= {cell: answer for cell, answer in decision._forced.items() if isinstance(cell, int)}
        self._student: Student | None = None
        if baked.student:
            self._student = Student(decision, Encoding.of(decision._grid), baked.student, baked.model)
            self._student.threshold = max(baked.threshold or 0.0, LEAST_CONFIDENCE)
        self._is_baked = bool(read or baked.table)
        """It is more than a definition."""
        self._model, self._complained = baked.model, False

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The policy in a policy.json, or in the folder that holds one. Reads the disk, so call it while loading."""
        file = Path(path) / "policy.json" if Path(path).is_dir() else Path(path)
        baked = read_baked(file)
        try:
            return cls(baked)
        except DefinitionError as error:
            raise DefinitionError(f"{file}: {error}") from None

    def decide(self, state: State, allowed: Iterable[str] | None = None) -> Answer:
        """Never waits. A bad state gets the fallback, and the first is logged."""
        decision, mask = self.decision, None
        try:
            mask = read_allowed(decision, allowed)
            cell = decision._grid.locate(state)
        except StateError as error:
            if not self._complained:
                self._complained = True
                log.warning("%s: %s (later bad states are not logged)", decision.name, error)
            return self._fall_back(error.usable if isinstance(error, BadAllowed) else mask)
        assert isinstance(cell, int)
        if self._rules.all:
            mask, ruled, _ = self._rules.apply(cell, mask)
            if ruled:
                return ruled
        if mask and len(mask) == 1:
            return decision._certain(mask[0], mask)
        if known := self._table.get(cell):
            return restrict(known, mask) or self._fall_back(mask)
        if self._student and (answer := self._student.answer(cell, mask)):
            return answer
        return self._fall_back(mask)

    def _fall_back(self, allowed: Allowed) -> Answer:
        usual = str(self.decision.fallback)
        return Answer(
            usual if allowed is None or usual in allowed else allowed[0], "fallback", params=self.decision._defaults
        )

    def _answer(self, cell: int, row: Row, model: str) -> Answer:
        decision = self.decision
        try:
            shares = row.probabilities and Frozen(zip(decision.actions, row.probabilities, strict=True))
            pairs = zip(decision.params.items(), row.params or (), strict=True)
            params = Frozen({key: min(max(value, param.low), param.high) for (key, param), value in pairs})
        except ValueError:
            raise DefinitionError(f"cell {cell} has the wrong number of probabilities or params") from None
        action = decision._action(row.action, f"the action of cell {cell}")
        return Answer(
            action,
            "cache",
            shares or None,
            shares[action] if shares else None,
            params or decision._defaults,
            None,
            model,
        )
