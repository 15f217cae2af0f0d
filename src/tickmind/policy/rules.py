"""A decision's rules, written and read, as the stage that answers first."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickmind.decision.answer import Answer, Frozen
from tickmind.decision.conditions import Condition
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, Grid, State
from tickmind.decision.rule import BinRule

_MAX_REMEMBERED = 16_384
_EXAMPLE_BITS = 64
_MAX_REGIONS, _SAMPLED_CELLS = 200_000, 20_000

Outcome = Answer | Literal[False] | None
Shortcut = Callable[[State], Outcome]


class Ruling(NamedTuple):
    """What the rules say of one call."""

    allowed: Allowed
    """What is left of the call's actions."""
    answer: Answer | None = None
    rule: BinRule | None = None

    @property
    def is_settled(self) -> bool:
        return self.answer is not None or len(self.allowed or ()) == 1


class Region(NamedTuple):
    """Cells in which the same rules hold."""

    cell: int
    share: float


class Matcher:
    """Tests many conditions at once. Each has a bit, and each bin a number with the bits of those that it meets."""

    def __init__(self, grid: Grid, conditions: Sequence[Condition]) -> None:
        self._grid, self._all = grid, (1 << len(conditions)) - 1
        self.tables = {key: [self._all] * size for key, size in zip(grid.binned, grid.shape, strict=True)}
        for place, condition in enumerate(conditions):
            for key, bins in condition.items():
                for index in set(grid.every_bin(key)).difference(bins):
                    self.tables[key][index] &= ~(1 << place)
        axes = zip(grid.strides, grid.shape, self.tables.values(), strict=True)
        self._tested = [(stride, size, table) for stride, size, table in axes if min(table) != self._all]

    def met(self, cell: Cell) -> int:
        number, bits = cell if isinstance(cell, int) else cell[0], self._all
        for stride, size, table in self._tested:
            bits &= table[number // stride % size]
        return bits

    def regions(self) -> list[Region]:
        """One for each set of conditions that can be met together. If they are very many, those of a sample."""
        found = {self._all: Region(0, 1.0)}
        for stride, size, table in self._tested:
            if len(found) * len(counts := Counter(table)) > _MAX_REGIONS:
                return self._sampled_regions()
            earlier, found = found, {}
            for bits, count in counts.items():
                offset = table.index(bits) * stride
                for met, region in earlier.items():
                    cell, share = found.get(met & bits, (region.cell + offset, 0.0))
                    found[met & bits] = Region(cell, share + region.share * count / size)
        return list(found.values())

    def _sampled_regions(self) -> list[Region]:
        rng = random.Random(0)
        return [Region(rng.randrange(self._grid.size), 1 / _SAMPLED_CELLS) for _ in range(_SAMPLED_CELLS)]


class Rules:
    """Written rules come before the examples, and read rules after them. `model` is the one that has read."""

    def __init__(self, decision: Decision, read: Sequence[BinRule] = (), model: str | None = None) -> None:
        self.written, self.read, self.model = decision._rules, tuple(read), model
        self.all = (*self.written, *self.read)
        self.forbids = any(rule.never for rule in self.all)
        self._decision, self._actions = decision, tuple(decision.actions)
        self._matcher = Matcher(decision._grid, conditions_of(self.all))
        self._ruling = lru_cache(_MAX_REMEMBERED)(self._rule_on)

    def apply(self, cell: Cell, allowed: Allowed) -> Ruling:
        example = self._decision._forced.get(cell)
        return self._ruling(self._matcher.met(cell), example and example.action, allowed)

    def narrow(self, cell: Cell, allowed: Allowed) -> Allowed:
        return self.apply(cell, allowed).allowed if self.forbids else allowed

    def settle(self, cell: Cell) -> bool:
        """Whether they leave a model nothing to decide there."""
        return bool(self.all) and self.apply(cell, None).is_settled

    def apply_many(self, cells: NDArray[np.int64], masks: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Narrows `masks`, which is cells by actions. Returns the index in `all` of each cell's rule, or -1."""
        chosen = np.full(len(cells), -1)
        self._apply_to_rows(range(len(self.written)), cells, masks, chosen, np.ones(len(cells), np.bool_))
        if self.read:
            is_open = chosen < 0
            if examples := self._decision._forced:
                for row in np.flatnonzero(np.isin(cells, list(examples))).tolist():
                    is_open[row] &= not masks[row, self._actions.index(examples[int(cells[row])].action)]
            self._apply_to_rows(range(len(self.written), len(self.all)), cells, masks, chosen, is_open)
        return chosen

    def choices(self, chosen: NDArray[np.intp]) -> NDArray[np.intp]:
        """For what `apply_many` returns: the index of each rule's action, and -1 where no rule answers."""
        return np.array([*(self._actions.index(rule.action) for rule in self.all), -1], np.intp)[chosen]

    def answer_of(self, rule: BinRule, allowed: Allowed = None) -> Answer:
        shares = Frozen({action: float(action == rule.action) for action in allowed or self._actions})
        model = None if rule.sentence is None else self.model
        return Answer(rule.action, "rule", shares, 1.0, self._decision._defaults, rule.sentence, model)

    @cached_property
    def _regions(self) -> list[tuple[Ruling, Region]]:
        """What the rules say all over the grid, leaving the examples aside."""
        return [(self._rule_on(self._matcher.met(each.cell), None, None), each) for each in self._matcher.regions()]

    def open_share(self) -> float:
        """Of the cells, those that are left to the model."""
        return sum(region.share for ruling, region in self._regions if not ruling.is_settled)

    def unreachable_actions(self) -> list[str]:
        """Those that no rule takes, and that are nowhere left to the model."""
        reached = set[str]()
        for ruling, _ in self._regions:
            reached.update([ruling.answer.action] if ruling.answer else ruling.allowed or self._actions)
        return [action for action in self._actions if action not in reached]

    def idle(self) -> list[int]:
        """The places of those that answer nowhere, since earlier ones or `never` rules always come first."""
        answering = {id(ruling.rule) for ruling, _ in self._regions}
        return [place for place, rule in enumerate(self.all) if not rule.never and id(rule) not in answering]

    def contradict(self, cell: Cell, action: str) -> bool:
        """Whether they would rule that action out there, were it not for an example."""
        allowed, answer, _ = self._ruling(self._matcher.met(cell), None, None)
        return answer.action != action if answer else action not in (allowed or self._actions)

    def shortcut(self) -> Shortcut | None:
        """The hot path, for calls with all actions allowed. It costs as much as finding a cell, however many there are.

        It gives a state's answer, `None` if no rule holds, or `False` if `apply` must say. No rules, no shortcut.
        Examples have bits too, which they share if they are many. A state that may be one is left to `apply`.
        """
        grid, first_example_bit = self._decision._grid, 2 * len(self.all)
        if not self.all:
            return None
        if grid.texts:
            return lambda _: False
        tables = {key: list(table) for key, table in self._matcher.tables.items()}
        for number, cell in enumerate(self._decision._forced if self.read else ()):
            for table, index in zip(tables.values(), grid.bins(cell), strict=True):
                table[index] |= 1 << first_example_bit + number % _EXAMPLE_BITS

        def outcome(met: int) -> Outcome:
            if met >> first_example_bit:
                return False
            ruling = self._rule_on(met, None, None)
            return ruling.answer or (False if ruling.allowed else None)

        return grid.compile(list(tables.values()), "&", _Outcomes(outcome), lambda _: False)

    def _rule_on(self, met: int, example: str | None, allowed: Allowed) -> Ruling:
        holding = [_holds(rule, met >> 2 * place) for place, rule in enumerate(self.all)]
        written = [rule for rule, holds in zip(self.written, holding, strict=False) if holds]
        ruling = self._first(written, allowed)
        if ruling.answer or example in (ruling.allowed or self._actions):
            return ruling
        read = [rule for rule, holds in zip(self.read, holding[len(self.written) :], strict=True) if holds]
        return self._first(read, ruling.allowed)

    def _first(self, holding: list[BinRule], allowed: Allowed) -> Ruling:
        """A `never` rule does not take the last action away, since a character must do something."""
        left = allowed or self._actions
        for rule in holding:
            if rule.never:
                left = tuple(action for action in left if action != rule.action) or left
        allowed = None if left == self._actions else left
        for rule in holding:
            if not rule.never and rule.action in left:
                return Ruling(allowed, self.answer_of(rule, allowed), rule)
        return Ruling(allowed)

    def _apply_to_rows(
        self,
        places: Iterable[int],
        cells: NDArray[np.int64],
        masks: NDArray[np.bool_],
        chosen: NDArray[np.intp],
        is_open: NDArray[np.bool_],
    ) -> None:
        grid, bins = self._decision._grid, dict[str, NDArray[np.int64]]()

        def meets(condition: Condition) -> NDArray[np.bool_]:
            rows = np.ones(len(cells), np.bool_)
            for key, some in condition.items():
                axis = list(grid.binned).index(key)
                if key not in bins:
                    bins[key] = cells // grid.strides[axis] % grid.shape[axis]
                rows &= np.bincount(some, minlength=grid.shape[axis]).astype(np.bool_).take(bins[key])
            return rows

        for place in sorted(places, key=lambda place: not self.all[place].never):
            rule = self.all[place]
            action, rows = self._actions.index(rule.action), is_open & meets(rule.when)
            if rule.unless:
                rows &= ~meets(rule.unless)
            if rule.never:
                masks[rows & (masks.sum(axis=1) > 1), action] = False
            else:
                rows &= masks[:, action]
                chosen[rows], is_open[rows] = place, False


class _Outcomes(dict[int, Outcome]):
    """A plain dict on a hit, which `lru_cache` would make a third slower."""

    def __init__(self, work_out: Callable[[int], Outcome]) -> None:
        self._work_out = work_out

    def __missing__(self, met: int) -> Outcome:
        if len(self) >= _MAX_REMEMBERED:
            self.clear()
        return self.setdefault(met, self._work_out(met))


def conditions_of(rules: Iterable[BinRule]) -> list[Condition]:
    """Each rule's `when`, and then its `unless`."""
    return [condition for rule in rules for condition in (rule.when, rule.unless)]


def _holds(rule: BinRule, bits: int) -> bool:
    """The two lowest bits are those of its conditions."""
    return bool(bits & 1 and not (rule.unless and bits & 2))
