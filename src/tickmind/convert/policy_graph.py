"""A baked policy as an ONNX graph of standard operators. docs/reference.md describes its inputs and outputs."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto, TensorProto

from tickmind.convert.graph import Graph
from tickmind.decision.conditions import Condition
from tickmind.decision.features import Binned, Number, Vector
from tickmind.decision.grid import Cell
from tickmind.decision.rule import BinRule
from tickmind.policy.policy import Policy
from tickmind.policy.student import _LEAST_ALLOWED_SHARE, Layer, Student

OPSET = 15
_EXACT = 2**24  # engines compute in 32-bit floats, which hold whole numbers up to here
_NUDGE = 1e-5  # radians; as in `Vector`, a direction between two sectors goes clockwise
_FALLBACK, _TABLE, _STUDENT, _RULE = range(4)
_TINY = 1e-30


def policy_graph(policy: Policy) -> ModelProto:
    return _Writer(policy).write()


class _Writer:
    """Every value is [batch, something] and a float, with truth as 0 or 1."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._decision = policy, policy.decision
        self._graph = Graph(opsets={"": OPSET}, ir_version=8)
        self._op = self._graph.op
        self._actions = list(self._decision.actions)
        self._columns = 0
        self._good: list[str] = []
        """For each column of the state, whether its value is one that the feature can have."""

    def write(self) -> ModelProto:
        op, decision, actions = self._op, self._decision, self._actions
        bins = [self._bin(feature) for feature in decision._grid.binned.values()]
        ruled, left = self._rules(bins)
        # A row holds the source, the action's index, the probabilities and the params.
        row = fallback = self._floats([self._certain(_FALLBACK, str(decision.fallback))])
        if left:
            first = self._first(left, [self._certain(_FALLBACK, action) for action in actions])
            row = self._either(self._slice(left, actions.index(str(decision.fallback)), 1), row, first)
        allowed_fallback = row
        if student := self._policy._student:
            row = self._either(*self._student(student, bins, left), row)
        if self._policy._table:
            is_known, known = self._table(bins)
            row = self._either(is_known, self._restrict(known, left, allowed_fallback) if left else known, row)
        if left:
            only = self._first(left, [self._certain(_TABLE, action) for action in actions])
            row = self._either(self._truth("Equal", self._sum(left), self._floats(1)), only, row)
        for holds, answer in reversed(ruled):
            row = self._either(holds, answer, row)
        row = self._either(op("ReduceMin", op("Concat", *self._good, axis=1), axes=[1]), row, fallback)
        outputs = {"source": (TensorProto.INT32, 1), "action": (TensorProto.INT32, 1)}
        outputs |= {
            "probabilities": (TensorProto.FLOAT, len(actions)),
            "params": (TensorProto.FLOAT, len(decision.params)),
        }
        outputs, start = {name: form for name, form in outputs.items() if form[1]}, 0
        for name, (kind, width) in outputs.items():
            op("Cast", self._slice(row, start, width), to=kind, name=name)
            start += width
        signature = {name: (kind, ("batch", width)) for name, (kind, width) in outputs.items()}
        return self._graph.finish({"state": (TensorProto.FLOAT, ("batch", self._columns))}, signature)

    def _bin(self, feature: Binned) -> str:
        op, width = self._op, 2 if isinstance(feature, Vector) else 1
        value = self._slice("state", self._columns, width)
        self._columns += width
        if not isinstance(feature, Number | Vector):
            one_hot = self._one_hot(value, len(feature._phrases))
            self._good.append(self._sum(one_hot))
            return self._index_of_max(one_hot)
        self._good.append(self._truth("GreaterOrEqual", value, self._floats(-math.inf)))
        if isinstance(feature, Number):
            return self._count_edges(value, feature.edges)
        angles = np.arange(feature.sectors) * math.tau / feature.sectors - _NUDGE
        sector = self._index_of_max(op("MatMul", value, self._floats([np.sin(angles), np.cos(angles)])))
        if not feature.edges:
            return sector
        ring = self._count_edges(op("Sqrt", self._sum(op("Mul", value, value))), feature.edges)
        return op("Add", op("Mul", ring, self._floats(feature.sectors)), sector)

    def _rules(self, bins: list[str]) -> tuple[list[tuple[str, str]], str | None]:
        """Whether a rule answers, and its row: for the written ones, and then for those that were read.

        Also gives the actions that are left, or `None` if no rule forbids any.
        """
        op, rules = self._op, self._policy._rules
        if not rules.all:
            return [], None
        one_hot = op("Concat", *map(self._one_hot, bins, self._decision._grid.shape), axis=1)
        nothing = op("Mul", bins[0], self._floats(0))  # it gives `left` a row for each state
        left, ruled = op("Add", nothing, self._floats([[1] * len(self._actions)])), []
        for some in filter(None, (rules.written, rules.read)):
            holds = self._holding(some, one_hot)
            if some is rules.read and self._decision._forced:
                # No example goes against a written rule, so its action is always left.
                holds = op(
                    "Mul", holds, self._not(op("ReduceMax", self._match(bins, self._decision._forced), axes=[1]))
                )
            for place, rule in enumerate(some):
                if rule.never:
                    forbidden = self._floats([[action == rule.action for action in self._actions]])
                    fewer = op("Mul", left, self._not(op("Mul", self._slice(holds, place, 1), forbidden)))
                    left = self._either(self._sum(fewer), fewer, left)
            takes = [[rule.action == action and not rule.never for rule in some] for action in self._actions]
            answers = op("Mul", holds, op("MatMul", left, self._floats(takes)))
            first = self._first(answers, [self._certain(_RULE, rule.action) for rule in some])
            ruled.append((self._sum(answers), first))
        return ruled, left if rules.forbids else None

    def _holding(self, rules: Sequence[BinRule], one_hot: str) -> str:
        """A column for each rule. `one_hot` has the bins of all features, end to end."""
        grid = self._decision._grid
        every_bin = [(key, index) for key in grid.binned for index in grid.every_bin(key)]

        def met(conditions: list[Condition]) -> str:
            fails = [[key in each and index not in each[key] for each in conditions] for key, index in every_bin]
            return self._truth("Equal", self._op("MatMul", one_hot, self._floats(fails)), self._floats(0))

        has_unless = self._floats([[bool(rule.unless) for rule in rules]])
        cancelled = self._op("Mul", met([rule.unless for rule in rules]), has_unless)
        return self._op("Mul", met([rule.when for rule in rules]), self._not(cancelled))

    def _table(self, bins: list[str]) -> tuple[str, str]:
        """Whether the cell is in the table, and its row."""
        op, actions, table = self._op, self._actions, self._policy._table
        match = self._match(bins, table)
        rows = [
            [
                _TABLE,
                actions.index(a.action),
                *((a.probabilities or {a.action: 1}).get(b, 0) for b in actions),
                *a.params.values(),
            ]
            for a in table.values()
        ]
        found = op("Gather", self._floats(rows), op("ArgMax", match, axis=1, keepdims=0))
        return op("ReduceMax", match, axes=[1]), found

    def _match(self, bins: list[str], cells: Iterable[Cell]) -> str:
        """A column for each of those cells. A cell is compared in parts that a float can hold."""
        op, grid = self._op, self._decision._grid
        known = np.array([grid.bins(cell) for cell in cells])
        parts: list[dict[int, int]] = [{}]
        size = 1
        for axis, count in enumerate(grid.shape):
            if size * count > _EXACT:
                parts, size = [*parts, {}], 1
            parts[-1][axis], size = size, size * count
        matches = []
        for part in parts:
            strides = np.array([[part.get(axis, 0)] for axis in range(len(bins))])
            number = op("MatMul", op("Concat", *bins, axis=1), self._floats(strides))
            matches.append(self._truth("Equal", number, self._floats((known @ strides).T)))
        return op("Min", *matches) if len(matches) > 1 else matches[0]

    def _restrict(self, row: str, left: str, fallback: str) -> str:
        """The row with only the actions that are left, or the fallback if it says nothing about them."""
        count, params = len(self._actions), len(self._decision.params)
        action = self._slice(row, 1, 1)
        shares, total = self._share_out(self._slice(row, 2, count), left)
        action = self._either(self._is_left(action, left), action, self._index_of_max(shares))
        parts = [self._slice(row, 0, 1), action, shares, *([self._slice(row, 2 + count, params)] if params else [])]
        has_any = self._truth("Greater", total, self._floats(0))
        return self._either(has_any, self._op("Concat", *parts, axis=1), fallback)

    def _student(self, student: Student, bins: list[str], left: str | None) -> tuple[str, str]:
        """Whether the student answers, and its row."""
        op, slots = self._op, student._encoding.slots
        pieces = []
        for slot in slots:
            if slot.places[0] == slot.places[-1]:
                pieces.append(
                    op("Gather", self._floats(slot.values), op("Cast", bins[slot.axis], to=TensorProto.INT32))
                )
            else:
                pieces.append(self._one_hot(bins[slot.axis], slot.bins))
        inputs = op("Concat", *pieces, axis=1)
        votes = [op("Softmax", self._network(voter, inputs), axis=1) for voter in student.weights.voters]
        shares = op("Mean", *votes) if len(votes) > 1 else votes[0]
        if left:
            may_answer = self._is_left(self._index_of_max(shares), left)
            shares, total = self._share_out(shares, left)
            if student.weights.ranks:
                is_enough = self._truth("GreaterOrEqual", total, self._floats(_LEAST_ALLOWED_SHARE))
                may_answer = op("Max", may_answer, is_enough)
            shares = op("Mul", shares, may_answer)
        action = self._index_of_max(shares)
        answers = self._truth("GreaterOrEqual", op("ReduceMax", shares, axes=[1]), self._floats(student.threshold))
        row = [op("Mul", answers, self._floats(_STUDENT)), action, shares]
        if params := list(self._decision.params.values()):
            taken = op("Concat", inputs, self._one_hot(action, len(self._actions)), axis=1)
            parts = op("Clip", self._network(student.weights.params, taken), self._floats(0), self._floats(1))
            spans, lows = self._floats([p.high - p.low for p in params]), self._floats([p.low for p in params])
            row.append(op("Add", op("Mul", parts, spans), lows))
        return answers, op("Concat", *row, axis=1)

    def _network(self, layers: list[Layer], x: str) -> str:
        for depth, layer in enumerate(layers):
            x = self._op("MatMul", self._op("Relu", x) if depth else x, self._floats(np.transpose(layer.weights)))
            x = self._op("Add", x, self._floats(layer.biases))
        return x

    def _certain(self, source: int, action: str) -> list[float]:
        shares = [float(other == action) for other in self._actions]
        return [source, self._actions.index(action), *shares, *self._decision._defaults.values()]

    def _first(self, truths: str, rows: list[list[float]]) -> str:
        """The row of the first true column. The weights leave no tie, which runtimes might break differently."""
        weighted = self._op("Mul", truths, self._floats([range(len(rows), 0, -1)]))
        return self._op("Gather", self._floats(rows), self._op("ArgMax", weighted, axis=1, keepdims=0))

    def _share_out(self, shares: str, left: str) -> tuple[str, str]:
        """The shares of the actions that are left, scaled to sum to 1, and their sum before that."""
        total = self._sum(kept := self._op("Mul", shares, left))
        return self._op("Div", kept, self._op("Max", total, self._floats(_TINY))), total

    def _is_left(self, action: str, left: str) -> str:
        return self._sum(self._op("Mul", self._one_hot(action, len(self._actions)), left))

    def _not(self, truth: str) -> str:
        return self._op("Sub", self._floats(1), truth)

    def _either(self, condition: str, yes: str, no: str) -> str:
        return self._op("Where", self._op("Greater", condition, self._floats(0.5)), yes, no)

    def _count_edges(self, value: str, edges: tuple[float, ...]) -> str:
        return self._sum(self._truth("GreaterOrEqual", value, self._floats([edges])))

    def _one_hot(self, index: str, size: int) -> str:
        return self._truth("Equal", index, self._floats([range(size)]))

    def _index_of_max(self, value: str) -> str:
        return self._op("Cast", self._op("ArgMax", value, axis=1), to=TensorProto.FLOAT)

    def _truth(self, comparison: str, left: str, right: str) -> str:
        return self._op("Cast", self._op(comparison, left, right), to=TensorProto.FLOAT)

    def _sum(self, value: str) -> str:
        return self._op("ReduceSum", value, self._graph.integers(1))

    def _slice(self, value: str, start: int, width: int) -> str:
        return self._op("Slice", value, *map(self._graph.integers, (start, start + width, 1)))

    def _floats(self, values: ArrayLike) -> str:
        return self._graph.constant(np.array(values, np.float32))
