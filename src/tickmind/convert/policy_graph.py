"""A baked policy as an ONNX graph of standard operators. docs/reference.md describes its inputs and outputs."""

import math

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto, TensorProto

from tickmind.convert.graph import Graph
from tickmind.decision.features import Binned, Number, Vector
from tickmind.policy.policy import Policy
from tickmind.policy.student import Layer, Student

OPSET = 15
_EXACT = 2**24  # engines compute in 32-bit floats, which hold whole numbers up to here
_NUDGE = 1e-5  # radians; as in `Vector`, a direction between two sectors goes clockwise


def policy_graph(policy: Policy) -> ModelProto:
    return _Writer(policy).write()


class _Writer:
    """Every value is [batch, something] and a float, with truth as 0 or 1."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._decision = policy, policy.decision
        self._graph = Graph(opsets={"": OPSET}, ir_version=8)
        self._op = self._graph.op
        self._columns = 0
        self._good: list[str] = []
        """For each column of the state, whether its value is one that the feature can have."""

    def write(self) -> ModelProto:
        op, decision = self._op, self._decision
        actions = list(decision.actions)
        bins = [self._bin(feature) for feature in decision._grid.binned.values()]
        # A row holds the source, the action's index, the probabilities and the params.
        usual = actions.index(str(decision.fallback))
        row = fallback = self._floats([[0, usual, *np.eye(len(actions))[usual], *decision._defaults.values()]])
        if student := self._policy._student:
            row = self._either(*self._student(student, bins), row)
        if self._policy._table:
            row = self._either(*self._table(bins), row)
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

    def _table(self, bins: list[str]) -> tuple[str, str]:
        """Whether the cell is in the table, and its row. A cell is compared in parts that a float can hold."""
        op, grid, table = self._op, self._decision._grid, self._policy._table
        known = np.array([grid.bins(cell) for cell in table])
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
        match = op("Min", *matches) if len(matches) > 1 else matches[0]
        actions = list(self._decision.actions)
        rows = [
            [
                1,
                actions.index(a.action),
                *((a.probabilities or {a.action: 1}).get(b, 0) for b in actions),
                *a.params.values(),
            ]
            for a in table.values()
        ]
        found = op("Gather", self._floats(rows), op("ArgMax", match, axis=1, keepdims=0))
        return op("ReduceMax", match, axes=[1]), found

    def _student(self, student: Student, bins: list[str]) -> tuple[str, str]:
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
        action = self._index_of_max(shares)
        answers = self._truth("GreaterOrEqual", op("ReduceMax", shares, axes=[1]), self._floats(student.threshold))
        row = [op("Mul", answers, self._floats(2)), action, shares]
        if params := list(self._decision.params.values()):
            taken = op("Concat", inputs, self._one_hot(action, len(self._decision.actions)), axis=1)
            parts = op("Clip", self._network(student.weights.params, taken), self._floats(0), self._floats(1))
            spans, lows = self._floats([p.high - p.low for p in params]), self._floats([p.low for p in params])
            row.append(op("Add", op("Mul", parts, spans), lows))
        return answers, op("Concat", *row, axis=1)

    def _network(self, layers: list[Layer], x: str) -> str:
        for depth, layer in enumerate(layers):
            x = self._op("MatMul", self._op("Relu", x) if depth else x, self._floats(np.transpose(layer.weights)))
            x = self._op("Add", x, self._floats(layer.biases))
        return x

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
