"""The layers of a model as an ONNX graph. How tokens attend, and with which operators, is left to each kind of graph.

Both kinds take `tokens` and `positions` [n], and `rows`, the tokens whose logits are wanted. They give `logits`
[rows, vocabulary], and `key.L` and `value.L` of each layer for the new tokens alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

import numpy as np
from onnx import TensorProto

from tickmind.convert.checkpoint import Checkpoint, Floats
from tickmind.convert.graph import Graph
from tickmind.convert.shape import EMBEDDING

Typical = Callable[[], Floats]
"""Estimates how large each input of a matrix is, relative to the others."""


class Linear(Protocol):
    def project(self, x: str, typical: Typical, *names: str) -> list[str]:
        """The product of `x`, tokens by inputs, with each of those matrices."""


class Transformer(ABC):
    def __init__(self, graph: Graph, checkpoint: Checkpoint, layers: Linear, head: Linear) -> None:
        self._graph, self._shape, self._tensor = graph, checkpoint.shape, checkpoint.tensor
        self._layers, self._head = layers, head
        self.cached = [f"{kind}.{layer}" for layer in range(self._shape.layers) for kind in ("key", "value")]

    def write(self, table_type: type[np.floating], layer_done: Callable[[], object]) -> None:
        graph = self._graph
        rows = graph.op("Gather", graph.constant(self._tensor(EMBEDDING).astype(table_type)), "tokens")
        x = graph.op("Cast", rows, to=TensorProto.FLOAT)
        for layer in range(self._shape.layers):
            x = graph.op("Add", x, self._attention(x, layer))
            if layer == self._shape.layers - 1:  # from here on no token looks at another
                x = graph.op("Gather", x, "rows")
            x = graph.op("Add", x, self._feed_forward(x, f"model.layers.{layer}"))
            layer_done()
        gain = self._tensor("model.norm.weight")
        (logits,) = self._head.project(self._norm(x, gain), lambda: np.abs(gain), self._shape.head)
        graph.op("Identity", logits, name="logits")

    @abstractmethod
    def _norm(self, x: str, gain: Floats) -> str: ...

    @abstractmethod
    def _silu(self, x: str) -> str: ...

    @abstractmethod
    def _attend(self, query: str, key: str, value: str, layer: int) -> str:
        """From tokens by features, not yet rotated, to the mixed values, also as tokens by features."""

    def _by_head(self, x: str, heads: int) -> str:
        """As [kv heads, heads that share one, tokens, head size], so that shared keys broadcast."""
        shape = self._shape
        x = self._graph.reshape(x, -1, shape.kv_heads, heads // shape.kv_heads, shape.head_size)
        return self._graph.op("Transpose", x, perm=[1, 2, 0, 3])

    def _by_token(self, x: str) -> str:
        """The reverse of `_by_head`."""
        x = self._graph.op("Transpose", x, perm=[2, 0, 1, 3])
        return self._graph.reshape(x, -1, self._shape.heads * self._shape.head_size)

    def _angles(self, turns: Floats) -> tuple[str, str]:
        """Cosines and sines, as [1, tokens, turns]."""
        graph = self._graph
        positions = graph.reshape(graph.op("Cast", "positions", to=TensorProto.FLOAT), 1, -1, 1)
        angles = graph.op("Mul", positions, graph.constant(turns))
        return graph.op("Cos", angles), graph.op("Sin", angles)

    def _attention(self, x: str, layer: int) -> str:
        graph, shape, name = self._graph, self._shape, f"model.layers.{layer}.self_attn"
        gain = self._tensor(f"model.layers.{layer}.input_layernorm.weight")
        q, k, v, o = (f"{name}.{part}_proj.weight" for part in "qkvo")
        parts = dict(zip("qkv", self._layers.project(self._norm(x, gain), lambda: np.abs(gain), q, k, v), strict=True))
        for part in "qkv" * shape.has_biases:
            parts[part] = graph.op("Add", parts[part], graph.constant(self._tensor(f"{name}.{part}_proj.bias")))
        for part in "qk" * shape.norms_heads:
            heads = graph.reshape(parts[part], -1, shape.head_size)
            parts[part] = self._norm(heads, self._tensor(f"{name}.{part}_norm.weight"))
        mixed = self._attend(parts["q"], parts["k"], parts["v"], layer)

        def typical() -> Floats:
            sizes = self._output_sizes(v, gain).reshape(shape.kv_heads, -1)
            return sizes.repeat(shape.heads // shape.kv_heads, 0).ravel()

        return self._layers.project(mixed, typical, o)[0]

    def _feed_forward(self, x: str, name: str) -> str:
        gate, up, down = (f"{name}.mlp.{part}_proj.weight" for part in ("gate", "up", "down"))
        gain = self._tensor(f"{name}.post_attention_layernorm.weight")
        gated, raised = self._layers.project(self._norm(x, gain), lambda: np.abs(gain), gate, up)
        x = self._graph.op("Mul", self._silu(gated), raised)
        return self._layers.project(x, lambda: self._output_sizes(gate, gain) * self._output_sizes(up, gain), down)[0]

    def _output_sizes(self, name: str, gain: Floats) -> Floats:
        """How large each output is when the inputs are as large as their gains."""
        return np.asarray(np.sqrt(np.square(self._tensor(name)) @ np.square(gain)), np.float32)
