"""The graph for tickmind's own runtime, which takes any tree of tokens over pages of keys and values.

Beside what `transformer` names, it takes `mask` [n, n], added to the scores among the tokens; for each layer
`past_key.L` and `past_value.L` [kv heads, pages, tokens a page, head size]; `pages`, those that are in use; and
`past_mask` [n or 1, their tokens].

The pages are gathered a layer at a time, into memory that stays in the CPU's cache. Below fp32 they are half floats.

One speaker is far quicker on the runtime's fused attention, which needs a past in one piece. So the first `fused`
tokens attend to `held_key.L` and `held_value.L` [1, kv heads, room, head size] instead, and are written behind that
past in place. `fused_attention.py` in the back ends describes the other inputs for that. The pages are read only if
`is_paged`, and `key.L` and `value.L` are of the other tokens. Version 1 of a converted model has no fused attention.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from tickmind.convert.checkpoint import Floats
from tickmind.convert.files import GRAPH_FILE, WEIGHTS_FILE
from tickmind.convert.graph import Graph, Signature
from tickmind.convert.linear import Floating, Int4, Int8
from tickmind.convert.signs import write_probe
from tickmind.convert.transformer import Linear, Transformer
from tickmind.convert.weights import ExportWeights

_LINEAR: dict[int, Callable[[Graph, ExportWeights], Linear]] = {32: Floating, 16: Floating, 8: Int8, 4: Int4}
_HEAD_SIZE_STEP = 8  # the fused operator takes no other sizes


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
        "mask": (real, ["paged", "paged"]),
        "rows": (whole, ["rows"]),
        "pages": (whole, ["used"]),
        "past_mask": (real, ["viewers", "past"]),
        **{f"past_{name}": (stored, [shape.kv_heads, "pages", "page", shape.head_size]) for name in model.cached},
    }
    outputs: Signature = {
        "logits": (real, ["rows", shape.vocabulary]),
        **{name: (stored, [shape.kv_heads, 1, "paged", shape.head_size]) for name in model.cached},
    }
    if model.fuses:
        held: tuple[int, list[int | str]] = stored, [1, shape.kv_heads, "room", shape.head_size]
        inputs = {
            **inputs,
            "is_paged": (TensorProto.BOOL, []),
            "fused": (whole, [1]),
            "packing": (whole, ["packed"]),
            "unpacking": (whole, ["unpacked"]),
            "fused_mask": (stored, [1, 1, "queries", "total"]),
            "last": (TensorProto.INT32, [1]),
            "total": (TensorProto.INT32, []),
            **{f"held_{name}": held for name in model.cached},
        }
        outputs = {**outputs, **{f"now_held_{name}": held for name in model.cached}}
    (folder / GRAPH_FILE).write_bytes(graph.finish(inputs, outputs).SerializeToString())
    if weights.precision == "int8":
        write_probe(folder)


class _Paged(Transformer):
    def __init__(self, graph: Graph, weights: ExportWeights, stored: int) -> None:
        layers, head = (_LINEAR[bits](graph, weights) for bits in (weights.layer_bits, weights.table_bits))
        super().__init__(graph, weights.checkpoint, layers, head)
        self._stored = stored
        self.fuses = self._shape.head_size % _HEAD_SIZE_STEP == 0
        self._cos, self._sin = self._angles(self._shape.turns())

    def _norm(self, x: str, gain: Floats) -> str:
        return self._graph.op("RMSNormalization", x, self._graph.constant(gain), epsilon=self._shape.norm_epsilon)

    def _silu(self, x: str) -> str:
        return self._graph.op("QuickGelu", x, alpha=1.0, domain="com.microsoft")  # x * sigmoid(x), in one pass

    def _attend(self, query: str, key: str, value: str, layer: int) -> str:
        graph, shape, names = self._graph, self._shape, [f"key.{layer}", f"value.{layer}"]
        parts = self._rotate(query, shape.heads, layer), self._rotate(key, shape.kv_heads, layer), value
        if not self.fuses:
            mixed, *kept = self._attend_to_pages(*parts, layer)
            for x, name in zip(kept, names, strict=True):
                graph.op("Identity", x, name=name)
            return mixed
        widths = [heads * shape.head_size for heads in (shape.heads, shape.kv_heads, shape.kv_heads)]
        by_token = [graph.reshape(x, -1, width) for x, width in zip(parts, widths, strict=True)]
        fused = self._attend_to_held(by_token, layer)

        def with_pages() -> list[str]:
            end, axis = graph.integers(2**62), graph.integers(0)
            query, key, value = (graph.op("Slice", x, "fused", end, axis) for x in by_token)
            mixed, *kept = self._attend_to_pages(query, key, value, layer)
            return [graph.op("Concat", fused, mixed, axis=0), *kept]

        def without_pages() -> list[str]:
            nothing = np.zeros((shape.kv_heads, 1, 0, shape.head_size), helper.tensor_dtype_to_np_dtype(self._stored))
            return [graph.op("Identity", x) for x in (fused, graph.constant(nothing), graph.constant(nothing))]

        kinds = TensorProto.FLOAT, self._stored, self._stored
        branches = {"then_branch": graph.branch(with_pages, kinds), "else_branch": graph.branch(without_pages, kinds)}
        return graph.op_with_outputs("If", ["is_paged"], [None, *names], **branches)[0]

    def _attend_to_held(self, parts: list[str], layer: int) -> str:
        graph, shape, held = self._graph, self._shape, [f"held_key.{layer}", f"held_value.{layer}"]
        heads = graph.reshape(graph.op("Concat", *parts, axis=1), -1, shape.head_size)
        packed = graph.op("Cast", graph.op("Gather", heads, "packing"), to=self._stored)
        packed = graph.reshape(packed, 1, -1, 3 * shape.kv_heads * shape.head_size)
        mixed, *_ = graph.op_with_outputs(
            "GroupQueryAttention",
            [packed, "", "", *held, "last", "total", "", "", "", "fused_mask"],
            [None, *(f"now_{name}" for name in held)],
            num_heads=shape.kv_heads,
            kv_num_heads=shape.kv_heads,
            domain="com.microsoft",
        )
        mixed = graph.reshape(graph.op("Cast", mixed, to=TensorProto.FLOAT), -1, shape.head_size)
        return graph.reshape(graph.op("Gather", mixed, "unpacking"), -1, shape.heads * shape.head_size)

    def _attend_to_pages(self, query: str, key: str, value: str, layer: int) -> list[str]:
        """The mixed values, and then the keys and the values to be stored.

        Those are used as they will be stored, so that a token is seen the same way in its own pass as in later ones.
        """
        graph, shape = self._graph, self._shape
        query = self._by_head(query, shape.heads)
        kept = [graph.op("Cast", self._by_head(x, shape.kv_heads), to=self._stored) for x in (key, value)]
        key, value = (graph.op("Cast", x, to=TensorProto.FLOAT) for x in kept)
        old, new = [
            graph.op("FusedMatMul", query, keys, transB=1, alpha=shape.head_size**-0.5, domain="com.microsoft")
            for keys in (self._past(f"past_key.{layer}"), key)
        ]
        return [self._by_token(self._mix(old, new, self._past(f"past_value.{layer}"), value)), *kept]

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
