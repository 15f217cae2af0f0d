"""The graph for other runtimes: standard operators alone, and no tensor of more than four dimensions.

Beside what `transformer` names, it takes `past_key.L` and `past_value.L` [kv heads, 1, past, head size], and `mask`
[n, past + n], which is added to the scores. It is at opset 15, or at 21 for 4-bit weights.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto

from tickmind.convert.blocks import BLOCK, pack
from tickmind.convert.checkpoint import Floats
from tickmind.convert.files import GRAPH_FILE, WEIGHTS_FILE
from tickmind.convert.graph import Graph, Signature
from tickmind.convert.linear import Floating
from tickmind.convert.transformer import Transformer, Typical
from tickmind.convert.weights import ExportWeights


def write(weights: ExportWeights, folder: Path, layer_done: Callable[[], object]) -> None:
    shape, whole, real = weights.checkpoint.shape, TensorProto.INT64, TensorProto.FLOAT
    opset, ir_version = (21, 10) if weights.precision == "int4" else (15, 8)
    with (folder / WEIGHTS_FILE).open("wb") as file:
        graph = Graph(opsets={"": opset}, ir_version=ir_version, weights=file)
        model = _Standard(graph, weights)
        model.write(np.float32 if weights.precision == "fp32" else np.float16, layer_done)
    inputs: Signature = {
        "tokens": (whole, ["n"]),
        "positions": (whole, ["n"]),
        "mask": (real, ["n", "all"]),
        "rows": (whole, ["rows"]),
        **{f"past_{name}": (real, [shape.kv_heads, 1, "past", shape.head_size]) for name in model.cached},
    }
    outputs: Signature = {
        "logits": (real, ["rows", shape.vocabulary]),
        **{name: (real, [shape.kv_heads, 1, "n", shape.head_size]) for name in model.cached},
    }
    (folder / GRAPH_FILE).write_bytes(graph.finish(inputs, outputs).SerializeToString())


class _Dequantising:
    """Only the weights are integers: at 8 bits with a scale an output, at 4 with one a block."""

    def __init__(self, graph: Graph, weights: ExportWeights) -> None:
        self._graph, self._weights = graph, weights

    def project(self, x: str, typical: Typical, *names: str) -> list[str]:
        return [self._graph.op("MatMul", x, self._matrix(name)) for name in names]

    def _matrix(self, name: str) -> str:
        graph = self._graph
        if self._weights.bits(name) == 4:
            levels, scales = self._weights.blocks(name)
            signed = (levels.reshape(len(levels), -1).T ^ 8).astype(np.uint8, order="C")
            operands = graph.nibbles(pack(signed.ravel()), *signed.shape), graph.constant(scales.T.astype(np.float32))
            return graph.op("DequantizeLinear", *operands, axis=0, block_size=BLOCK)
        matrix = self._weights.checkpoint.tensor(name).T
        sizes = np.maximum(np.abs(matrix).max(0), np.float32(1e-12)) / 127
        integers, zeros = np.rint(matrix / sizes).astype(np.int8), np.zeros(len(sizes), np.int8)
        return graph.op("DequantizeLinear", *map(graph.constant, (integers, sizes, zeros)), axis=1)


class _Standard(Transformer):
    def __init__(self, graph: Graph, weights: ExportWeights) -> None:
        linear = Floating(graph, weights) if weights.layer_bits > 8 else _Dequantising(graph, weights)
        super().__init__(graph, weights.checkpoint, linear, linear)
        turns, size = self._shape.turns(), self._shape.head_size
        self._cos, self._sin = self._angles(np.concatenate((-turns, turns)))
        self._other_half = graph.constant(np.roll(np.arange(size, dtype=np.int64), size // 2))

    def _norm(self, x: str, gain: Floats) -> str:
        graph = self._graph
        mean = graph.op(
            "Mul", graph.op("ReduceSum", graph.op("Mul", x, x), graph.integers(1)), self._real(1 / len(gain))
        )
        size = graph.op("Sqrt", graph.op("Add", mean, self._real(self._shape.norm_epsilon)))
        return graph.op("Mul", graph.op("Div", x, size), graph.constant(gain))

    def _silu(self, x: str) -> str:
        return self._graph.op("Mul", x, self._graph.op("Sigmoid", x))

    def _attend(self, query: str, key: str, value: str, layer: int) -> str:
        op, shape = self._graph.op, self._shape
        query = op("Mul", self._rotate(self._by_head(query, shape.heads), layer), self._real(shape.head_size**-0.5))
        keys = self._with_past(self._rotate(self._by_head(key, shape.kv_heads), layer), f"key.{layer}")
        values = self._with_past(self._by_head(value, shape.kv_heads), f"value.{layer}")
        scores = op("Add", op("MatMul", query, op("Transpose", keys, perm=[0, 1, 3, 2])), "mask")
        return self._by_token(op("MatMul", op("Softmax", scores, axis=3), values))

    def _rotate(self, x: str, layer: int) -> str:
        if layer in self._shape.unrotated:
            return x
        op = self._graph.op
        return op("Add", op("Mul", x, self._cos), op("Mul", op("Gather", x, self._other_half, axis=3), self._sin))

    def _with_past(self, x: str, name: str) -> str:
        self._graph.op("Identity", x, name=name)
        return self._graph.op("Concat", f"past_{name}", x, axis=2)

    def _real(self, value: float) -> str:
        return self._graph.constant(np.float32(value))
