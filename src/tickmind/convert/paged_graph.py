"""The graph for tickmind's own runtime, which takes any tree of tokens over pages of keys and values.

Beside what `transformer` names, it takes `mask` [n, n], added to the scores among the tokens; for each layer
`past_key.L` and `past_value.L` [kv heads, pages, tokens a page, head size]; `pages`, those that are in use; and
`past_mask` [n or 1, their tokens].

The pages are gathered a layer at a time, into memory that stays in the CPU's cache. Below fp32 they are half floats.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto

from tickmind.convert.checkpoint import Floats
from tickmind.convert.files import GRAPH_FILE, WEIGHTS_FILE
from tickmind.convert.graph import Graph, Signature
from tickmind.convert.linear import Floating, Int4, Int8
from tickmind.convert.signs import write_probe
from tickmind.convert.transformer import Linear, Transformer
from tickmind.convert.weights import ExportWeights

_LINEAR: dict[int, Callable[[Graph, ExportWeights], Linear]] = {32: Floating, 16: Floating, 8: Int8, 4: Int4}


def write(weights: ExportWeights, folder: Path, layer_done: Callable[[], object]) -> None:
    shape, whole, real = weights.checkpoint.shape, TensorProto.INT64, TensorProto.FLOAT
    stored = real if weights.precision == "fp32" else TensorProto.FLOAT16
    with (folder / WEIGHTS_FILE).open("wb") as file:
        graph = Graph(opsets={"": 23, "com.microsoft": 1}, ir_version=11, weights=file)
        model = _Paged(graph, weights, stored)
        model.write(np.float32 if stored == real else np.float16, layer_done)
    inputs: Signature = {
        "tokens": (whole, ["n"]),
        "positions": (whole, ["n"]),
        "mask": (real, ["n", "n"]),
        "rows": (whole, ["rows"]),
        "pages": (whole, ["used"]),
        "past_mask": (real, ["viewers", "past"]),
        **{f"past_{name}": (stored, [shape.kv_heads, "pages", "page", shape.head_size]) for name in model.cached},
    }
    outputs: Signature = {
        "logits": (real, ["rows", shape.vocabulary]),
        **{name: (stored, [shape.kv_heads, 1, "n", shape.head_size]) for name in model.cached},
    }
    (folder / GRAPH_FILE).write_bytes(graph.finish(inputs, outputs).SerializeToString())
    if weights.precision == "int8":
        write_probe(folder)


class _Paged(Transformer):
    def __init__(self, graph: Graph, weights: ExportWeights, stored: int) -> None:
        layers, head = (_LINEAR[bits](graph, weights) for bits in (weights.layer_bits, weights.table_bits))
        super().__init__(graph, weights.checkpoint, layers, head)
        self._stored = stored
        self._cos, self._sin = self._angles(self._shape.turns())

    def _norm(self, x: str, gain: Floats) -> str:
        return self._graph.op("RMSNormalization", x, self._graph.constant(gain), epsilon=self._shape.norm_epsilon)

    def _silu(self, x: str) -> str:
        return self._graph.op("QuickGelu", x, alpha=1.0, domain="com.microsoft")  # x * sigmoid(x), in one pass

    def _attend(self, query: str, key: str, value: str, layer: int) -> str:
        graph, shape = self._graph, self._shape
        query = self._by_head(self._rotate(query, shape.heads, layer), shape.heads)
        key = self._keep(self._by_head(self._rotate(key, shape.kv_heads, layer), shape.kv_heads), f"key.{layer}")
        value = self._keep(self._by_head(value, shape.kv_heads), f"value.{layer}")
        old, new = [
            graph.op("FusedMatMul", query, keys, transB=1, alpha=shape.head_size**-0.5, domain="com.microsoft")
            for keys in (self._past(f"past_key.{layer}"), key)
        ]
        return self._mix(old, new, self._past(f"past_value.{layer}"), value)

    def _keep(self, x: str, name: str) -> str:
        """As it will be stored, so that a token is seen the same way in its own pass as in later ones."""
        return self._graph.op("Cast", self._graph.op("Cast", x, to=self._stored, name=name), to=TensorProto.FLOAT)

    def _past(self, name: str) -> str:
        used = self._graph.op("Cast", self._graph.op("Gather", name, "pages", axis=1), to=TensorProto.FLOAT)
        return self._graph.reshape(used, self._shape.kv_heads, 1, -1, self._shape.head_size)

    def _mix(self, old_scores: str, new_scores: str, old_values: str, new_values: str) -> str:
        """Softmax and the weighted sum of values, in a form whose result does not depend on the rest of the batch.

        Where a token's ancestors lie in the batch changes the order of a sum, and so its last bit. Rounding to 8 bits
        blows that up to a quarter of a probability. So such sums are taken in double precision.
        """
        op, last = self._graph.op, self._graph.integers(-1)
        old_scores, new_scores = op("Add", old_scores, "past_mask"), op("Add", new_scores, "mask")
        peak = op(
            "ReduceMax",
            op("Concat", op("ReduceMax", old_scores, last), op("ReduceMax", new_scores, last), axis=3),
            last,
        )
        old = op("Exp", op("Sub", old_scores, peak))
        new = op("Cast", op("Exp", op("Sub", new_scores, peak)), to=TensorProto.DOUBLE)
        new_sum = op("Cast", op("MatMul", new, op("Cast", new_values, to=TensorProto.DOUBLE)), to=TensorProto.FLOAT)
        sums = (op("ReduceSum", part, last) for part in (op("Cast", old, to=TensorProto.DOUBLE), new))
        total = op("Cast", op("Add", *sums), to=TensorProto.FLOAT)
        return op("Div", op("Add", op("MatMul", old, old_values), new_sum), total)

    def _rotate(self, x: str, heads: int, layer: int) -> str:
        if layer in self._shape.unrotated:
            return x
        x = self._graph.reshape(x, 1, -1, heads * self._shape.head_size)
        return self._graph.op("RotaryEmbedding", x, self._cos, self._sin, num_heads=heads)
